from crumbc.cli import main

main()
