from gpu_gp.cli.main import main

main()
