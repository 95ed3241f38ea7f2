executable('fill-gpu', 'fill_gpu.c', dependencies: cc.find_library('dl', required: false))
