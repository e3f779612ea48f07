from framewalk_app.cli import main

raise SystemExit(main())
