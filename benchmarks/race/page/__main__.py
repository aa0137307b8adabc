from benchmarks.race.page.write import main

main()
