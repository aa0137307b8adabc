from benchmarks.race.driver import main

main()
