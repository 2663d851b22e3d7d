from treetop.cli import main

main()
