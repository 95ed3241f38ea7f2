executable('workload', 'workload/main.c', 'workload/commands.c', dependencies: cc.find_library('dl', required: false))
