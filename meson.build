project('dwell', 'c', version: '0.1.0', license: 'MIT', meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
fs = import('fs')
libbpf = dependency('libbpf', version: '>=1.1', required: get_option('bpf'))
libipt = cc.find_library('ipt', has_headers: 'intel-pt.h', required: get_option('pt'))

add_project_arguments('-D_GNU_SOURCE', '-DDWELL_VERSION="@0@"'.format(meson.project_version()),
  '-DHAVE_BPF=@0@'.format(libbpf.found().to_int()), '-DHAVE_PT=@0@'.format(libipt.found().to_int()),
  '-Wshadow', '-Wmissing-prototypes', '-Wvla', '-fstack-protector-strong', '-fvisibility=hidden', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

libraries = [libbpf, libipt, cc.find_library('m'), cc.find_library('dl'), cc.find_library('iberty'),
             cc.find_library('Zydis')]
foreach name : ['threads', 'libelf', 'libdw', 'libtraceevent', 'libzstd', 'zlib', 'liblzma', 'libxxhash',
                'libseccomp', 'inih']
  libraries += dependency(name, include_type: 'system')
endforeach

list_sources = find_program('scripts/list-sources')
sources = files(run_command(list_sources, 'src', check: true).stdout().split())
generated = []
foreach folder : ['src/sources/bpf', 'web']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

includes = include_directories('src')
core = declare_dependency(include_directories: includes, dependencies: libraries,
  link_whole: static_library('dwell', sources, generated, include_directories: includes, dependencies: libraries))
executable('dwell', 'src/cli/main.c', dependencies: core, install: true)
subdir('completions')
subdir('docs/man')

if get_option('tests')
  support = run_command(list_sources, 'tests/support', check: true).stdout().split()
  testing = declare_dependency(include_directories: 'tests', dependencies: [core, dependency('cmocka')],
    link_with: static_library('support', support, include_directories: [includes, 'tests'], dependencies: libraries))
  foreach path : run_command(list_sources, 'tests/unit', check: true).stdout().split()
    test(fs.stem(path), executable(fs.stem(path), path, dependencies: testing), timeout: 120)
  endforeach
  peers = dependency('libunwind-generic')
  foreach path : run_command(list_sources, 'tests/tools', 'bench/tools', check: true).stdout().split()
    executable(fs.stem(path), path, dependencies: [testing, peers])
  endforeach
endif

if get_option('fuzz')
  foreach path : run_command(list_sources, 'tests/fuzz', check: true).stdout().split()
    executable(fs.stem(path), path, dependencies: core, link_args: '-fsanitize=fuzzer')
  endforeach
endif
