from .core.command.main import main

main()
