from bayescheck.cli import main

if __name__ == "__main__":  # A spawned worker imports this module too.
    raise SystemExit(main())
