# The portable CPU addon. Sources and flags come from native/sources.json, as in CMakeLists.txt.
{
  'variables': {
    'list': 'node scripts/print-sources.js',
    # Libraries of kernels to link in place of compiling them; see scripts/prebuilds/targets.js.
    'built_kernels%': '',
    # On Skylake, a loop whose jump crosses a 32-byte boundary runs up to a fifth slower.
    'jumps': ['<!@(node scripts/print-sources.js --first-accepted flags jumps)'],
  },
  'target_defaults': {
    'cflags_cc': ['-std=c++20', '<!@(<(list) flags common)'],
    'cflags_cc!': ['-std=gnu++17'],
    'cflags': ['-fPIC'],
    # Node's own settings for macOS are conditional, so only a later kind of condition overrides them.
    'target_conditions': [
      ['OS=="mac"', {
        'xcode_settings': {
          'CLANG_CXX_LANGUAGE_STANDARD': 'c++20',
          'GCC_ENABLE_CPP_EXCEPTIONS': 'YES',
          'MACOSX_DEPLOYMENT_TARGET': '11.0',
          'OTHER_CFLAGS': ['<!@(<(list) flags common)'],
        },
      }],
    ],
    'configurations': {
      'Release': {
        # MSVC lacks the vector extensions.
        'msbuild_toolset': 'ClangCL',
        'msvs_settings': {
          'VCCLCompilerTool': {
            'AdditionalOptions': ['/std:c++20', '<!@(<(list) --clang-cl flags common)'],
            'AdditionalOptions/': [['exclude', '^-std:|^-flto|^-fprofile-|^/clang:-fvisibility']],
            'ExceptionHandling': 1,
            'WholeProgramOptimization': 'false',
          },
          # LLVM's librarian would take /LTCG for a file.
          'VCLibrarianTool': {'AdditionalOptions/': [['exclude', '^/LTCG|^-flto']]},
          'VCLinkerTool': {'AdditionalOptions/': [['exclude', '^/LTCG|^-flto|^-fprofile-|^/opt:lldlto']]},
        },
      },
    },
  },
  'targets': [
    {
      'target_name': 'localsgd',
      'sources': ['<!@(<(list) engine)', '<!@(<(list) binding)'],
      # Not through node-addon-api's targets, which turn on an analysis that only MSVC has.
      'include_dirs': ["<!(node -p \"require('node-addon-api').include_dir\")"],
      'defines': [
        'NAPI_VERSION=8',
        'NODE_ADDON_API_CPP_EXCEPTIONS',
        'NODE_ADDON_API_CPP_EXCEPTIONS_ALL',
        'NODE_API_NO_EXTERNAL_BUFFERS_ALLOWED',
        'NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS',
      ],
      'defines!': ['_HAS_EXCEPTIONS=0'],
      'cflags!': ['-fno-exceptions'],
      'cflags_cc!': ['-fno-exceptions'],
      'conditions': [
        ['built_kernels!=""', {
          'libraries': ['<@(built_kernels)'],
        }, 'target_arch=="x64"', {
          'dependencies': ['kernels_baseline', 'kernels_avx2', 'kernels_avx512'],
        }, {
          'dependencies': ['kernels_baseline'],
        }],
      ],
    },
  ],
  'conditions': [
    ['built_kernels==""', {
      'targets': [
        {
          'target_name': 'kernels_baseline',
          'type': 'static_library',
          'sources': ['<!@(<(list) kernels)'],
          'defines': ['LOCALSGD_ISA=baseline'],
        },
      ],
    }],
    ['built_kernels=="" and target_arch=="x64"', {
      'targets': [
        {
          'target_name': 'kernels_avx2',
          'type': 'static_library',
          'sources': ['<!@(<(list) kernels)'],
          'defines': ['LOCALSGD_ISA=avx2'],
          'cflags_cc': ['<!@(<(list) flags avx2)', '<@(jumps)'],
          'xcode_settings': {'OTHER_CFLAGS': ['<!@(<(list) flags avx2)']},
          'msvs_settings': {'VCCLCompilerTool': {'AdditionalOptions': ['<!@(<(list) --clang-cl flags avx2)']}},
        },
        {
          'target_name': 'kernels_avx512',
          'type': 'static_library',
          'sources': ['<!@(<(list) kernels)'],
          'defines': ['LOCALSGD_ISA=avx512'],
          'cflags_cc': ['<!@(<(list) flags avx512)', '<@(jumps)'],
          'xcode_settings': {'OTHER_CFLAGS': ['<!@(<(list) flags avx512)']},
          'msvs_settings': {'VCCLCompilerTool': {'AdditionalOptions': ['<!@(<(list) --clang-cl flags avx512)']}},
        },
      ],
    }],
  ],
}
