from xlamin.cli import main

main(prog_name="xlamin")
