"""What a rule may ask of an engine, and the engine that runs in this process."""
