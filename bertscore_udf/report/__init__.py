"""Pages and files for people. Users' text stays text in all of them."""
