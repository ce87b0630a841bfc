from wbd.cli.main import main

main()
