from bertscore_udf.cli import main

main()
