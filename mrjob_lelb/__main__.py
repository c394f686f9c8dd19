from mrjob_lelb._cli import main

main()
