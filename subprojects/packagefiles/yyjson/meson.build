project('yyjson', 'c', version: '0.10.0', license: 'MIT', default_options: ['warning_level=0', 'werror=false'])

yyjson_dep = declare_dependency(
  link_with: static_library('yyjson', 'src/yyjson.c'),
  include_directories: include_directories('src'),
)
