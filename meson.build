project('dwell', 'c', version: '0.1.0', license: 'MIT', meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
fs = import('fs')
libbpf = dependency('libbpf', version: '>=1.1', required: get_option('bpf'))
libipt = dependency('', required: false)
if host_machine.cpu_family() == 'x86_64'
  libipt = cc.find_library('ipt', has_headers: 'intel-pt.h', required: get_option('pt'))
endif

add_project_arguments('-D_GNU_SOURCE', '-DDWELL_VERSION="@0@"'.format(meson.project_version()),
  '-DHAVE_BPF=@0@'.format(libbpf.found().to_int()), '-DHAVE_PT=@0@'.format(libipt.found().to_int()),
  '-DIS_PORTABLE=@0@'.format(get_option('portable').to_int()),
  '-Wshadow', '-Wmissing-prototypes', '-Wvla', '-fstack-protector-strong', '-fvisibility=hidden', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

libraries = [libbpf, libipt, cc.find_library('m'), cc.find_library('dl'), cc.find_library('iberty'),
             cc.find_library('ncursesw'), cc.find_library('tinfo'), cc.find_library('resolv')]
if get_option('portable') # scripts/package-portable builds these two archives.
  foreach name, archive : {'zydis': 'Zydis', 'curl': 'curl'}
    libraries += cc.find_library(archive, static: true, dirs: meson.project_build_root() / name)
  endforeach
  libraries += dependency('openssl')
else
  libraries += [cc.find_library('Zydis'), dependency('libcurl', version: '>=7.87', include_type: 'system')]
endif
foreach name : ['threads', 'libelf', 'libdw', 'libtraceevent', 'libzstd', 'liblzma', 'libxxhash',
                'libdeflate', 'libseccomp', 'inih']
  libraries += dependency(name, include_type: 'system')
endforeach

sources = []
generated = []
foreach folder : ['base', 'model', 'os', 'binary', 'runtimes', 'unwind', 'symbols', 'perfabi', 'pt', 'timeline',
                  'store', 'analysis', 'config', 'sources', 'export', 'push', 'session', 'views', 'cli']
  subdir('src' / folder)
endforeach
subdir('web')

includes = include_directories('src')
core = declare_dependency(include_directories: includes, dependencies: libraries,
  link_whole: static_library('dwell', sources, generated, include_directories: includes, dependencies: libraries))
executable('dwell', 'src/cli/main.c', dependencies: core, install: true,
  link_args: get_option('portable') ? ['-static-pie', '-Wl,-z,relro,-z,now,-Map=link.map'] : [])
subdir('completions')
subdir('docs/man')
install_data('packaging/dwell-push.service', install_dir: 'lib/systemd/system')

if get_option('tests')
  support = files('tests/support/fake_pmu.c', 'tests/support/sketch.c', 'tests/support/tracee.c')
  testing = declare_dependency(include_directories: 'tests', dependencies: [core, dependency('cmocka')],
    link_with: static_library('support', support, include_directories: [includes, 'tests'],
      dependencies: libraries))
  units = [
    'accessors',
    'address_spaces',
    'arm64_runtime_code',
    'base',
    'blame',
    'coarsen_slices',
    'container',
    'context_switches',
    'event_name',
    'hardware_stacks',
    'interpreters',
    'kernel_stack',
    'large_pages',
    'live_pt',
    'perf_attach',
    'perf_record',
    'perf_syscall_tracker',
    'perfdata_record_queue',
    'poll_time_accounting',
    'procfs',
    'procfs_sampler',
    'recursion_misses',
    'selection',
    'send_queue',
    'stack_resolver',
    'store',
    'symbols',
    'syscall',
    'timeline',
    'wait_sampling',
    'wait_targets',
  ]
  foreach name : units
    test(name, executable('test_' + name, 'tests/unit/test_@0@.c'.format(name), dependencies: testing,
      export_dynamic: name == 'accessors', link_args: name == 'large_pages' ? ['-Wl,--wrap=sysconf'] : []), timeout: 120)
  endforeach
  tools = [
    'bench/tools/empty_hooks.c', 'bench/tools/make_recording.c', 'bench/tools/unwind_speed.c',
    'tests/tools/compare_walks.c', 'tests/tools/name_addresses.c', 'tests/tools/sketch_recording.c',
    'tests/tools/table_callers.c',
  ]
  foreach path : tools
    executable(fs.stem(path), path, dependencies: [testing, dependency('libunwind-generic')])
  endforeach
endif

if get_option('fuzz')
  parsers = [
    'cfi', 'config', 'cpython', 'demangle', 'go_table', 'hotspot', 'goroutines',
    'jitdump', 'kallsyms', 'otlp_reply', 'perf_data', 'perf_map', 'procfs', 'pt',
    'report', 'ruby_php', 'sframe', 'store', 'v8', 'walk',
  ]
  foreach name : parsers
    executable('fuzz_' + name, 'tests/fuzz/fuzz_@0@.c'.format(name), dependencies: core,
      link_args: '-fsanitize=fuzzer')
  endforeach
endif
