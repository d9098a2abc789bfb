from stream_hawkes.cli import main

main()
