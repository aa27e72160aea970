signatures:
  - pattern: 'UncompletedJobError: Job not requeued because'
    cause: time_limit
    weight: none
    rank: plain
  - pattern: '^Training interrupted\.'
    cause: cancelled
    weight: fatal
    rank: plain
  - pattern: '^KeyboardInterrupt'
    cause: cancelled
    weight: none
    rank: plain
  - pattern:
      - 'Could not override '''
      - '^Key ''.*is not in struct'
    cause: config_error
    weight: fatal
    rank: plain
    fix: Check the key's spelling, or add a new key with +KEY=VALUE.
  - pattern: 'is not in struct'
    cause: config_error
    weight: none
    rank: plain
    fix: Check the key's spelling, or add a new key with +KEY=VALUE.
  - pattern:
      - 'FATAL: WORKDIR=|Cannot find primary config|LexerNoViableAltException|^Error locating target'
      - '^(?:mismatched|no viable alternative at|extraneous) input '''
      - '^In ''.*'': Could not find '''
      - '^\S+\.py: error: '
    cause: config_error
    weight: fatal
    rank: plain
  - pattern:
      - 'srun: error: Unable to create step for job \d+: (?:More processors|Requested node|Invalid|Memory)'
      - '^(?:srun|torchrun|accelerate|deepspeed): (?:unrecognized option|error: (?:unrecognized|argument|the following))'
    cause: config_error
    rank: plain
  - pattern:
      - 'Flags parsing error: |not used by the HfArgumentParser|ERROR: Could not consume arg'
      - '^Error: (?:No such option|Missing (?:option|argument)|Invalid value for|Got unexpected extra)'
    cause: config_error
    weight: none
    rank: plain
  - pattern: '^╭─ (?:Unrecognized (?:options|arguments)|Required options|Parsing error|Error) ─'
    cause: config_error
    rank: plain
  - pattern: '^EOFError$'
    cause: exception
    blame: unknown
    weight: none
    rank: vague
    fix: A subprocess, such as an environment's, died first. With no error of its own above, it was likely killed for memory or crashed in a native library.
  - pattern: 'Total available GPUs [\d.]+ is less than total desired|number of required GPUs exceeds'
    cause: config_error
    weight: none
    rank: plain
    fix: The trainer asks for more GPUs than Ray has. Make its nodes and GPUs for each node agree with the job's request.
  - pattern: 'GatedRepoError|RepositoryNotFoundError|401 Client Error|api_key not configured|No API key configured'
    cause: config_error
    weight: none
    rank: plain
    fix: Check the name, and that the job's environment has a token that may read it.
  - pattern:
      - '^hydra\.errors\.[A-HJ-Z]|omegaconf\.errors|MissingMandatoryValue|Config\w*(?:Error|Exception)|Could not find '''
      - 'NameNotFound|Error locating target|Duplicate component names|^yaml\.\w+\.\w+Error|ValidationError'
    cause: config_error
    weight: none
    rank: plain
  - pattern: ': can''t open file '
    cause: missing_file
    weight: final
    rank: plain
  - pattern: ': line \d+: .*command not found$'
    cause: missing_file
    rank: plain
    fix: The program is not on the job's PATH. Check its name, and load its module or activate its environment in the script.
  - pattern:
      - ': line \d+: .*No such file or directory$'
      - 'error: execve\(\): .*No such file or directory'
    cause: missing_file
    rank: plain
  - pattern: 'FileNotFoundError|NotADirectoryError|(?:Error|Exception)[:(].*(?:No such file or directory|command not found)'
    cause: missing_file
    weight: none
    rank: plain
  - pattern: '\b[Rr]eset[- _](?:[Cc]ache|[Pp]refilter)(?: [A-Za-z]+){0,2} (?:failed|FAILED)(?: *$|[.:] (?:\D|\d+[^\d,])| [a-z])'
    cause: reset_cache
    weight: final
    rank: plain
  - pattern: '(?:Error|Exception)[:(].*(?:[Rr]eset|RESET)[- _]?(?:[Cc]ache|CACHE|[Pp]refilter)|Reset(?:Cache|Prefilter)\w*Error'
    cause: reset_cache
    weight: none
    rank: plain
  - pattern: 'std >= 0\.0|NaN values|Non-finite|loss scale already at minimum|contains either .inf., .nan.|Expected parameter \w+ .*to satisfy the constraint'
    cause: exception
    weight: none
    rank: plain
    fix: It diverged. Resume from an earlier checkpoint, with a lower learning rate.
  - pattern: 'illegal memory access|device-side assert triggered|CUDA_ERROR_ILLEGAL_ADDRESS|misaligned address'
    cause: exception
    weight: none
    rank: plain
    fix: A kernel read out of bounds, often by a bad index or token id. Run it with CUDA_LAUNCH_BLOCKING=1 to see which. If only one node does it, report the node.
  - pattern: 'PytorchStreamReader failed|Error while deserializing header|pickle data was truncated|EOFError: Ran out of input'
    cause: exception
    blame: unknown
    weight: none
    rank: plain
    fix: The file is damaged, as when a job is killed while it saves. Resume from the checkpoint before it.
  - pattern: 'Too many open files|can.t start new thread|pthread_create.*Resource temporarily unavailable'
    cause: exception
    blame: unknown
    weight: none
    rank: plain
    fix: It reached a limit on open files or threads. Raise it with ulimit in the script, or start fewer workers.
  - pattern: 'PermissionError|Permission denied'
    cause: exception
    weight: none
    rank: plain
    fix: Check who owns the path, and that the job may write there. Under /tmp it may be another user's.
  - pattern:
      - 'Error in async loop:'
      - '^\[ERROR\] (?:Background srun .* died|Timed out waiting for all workers)'
    cause: exception
    blame: unknown
    weight: fatal
    rank: plain
  - pattern: '^Fatal Python error: Aborted'
    cause: signal
    weight: fatal
    rank: vague
    fix: A native library aborted the process. Its reason is usually just above this line.
  - pattern:
      - '^(?:srun: error: .*)?Segmentation fault'
      - '^Fatal Python error: (?:[^A]|A[^b])'
      - 'Memory access fault by GPU'
    cause: signal
    weight: fatal
    rank: echo
    fix: A native library crashed. Check that compiled packages fit this PyTorch, CUDA and CPU. PYTHONFAULTHANDLER=1 shows where it was.
  - pattern: ': line \d+: +\d+ (?:Segmentation fault|Bus error|Illegal instruction|Floating point exception)'
    cause: signal
    weight: final
    rank: echo
    fix: A native library crashed. Check that compiled packages fit this PyTorch, CUDA and CPU. PYTHONFAULTHANDLER=1 shows where it was.
  - pattern:
      - '\*\*\* SIG(?:SEGV|BUS|ILL|FPE) received|Caught signal (?:4|7|11) \('
      - 'srun: error: (?P<node>[\w.-]+): tasks? [\d,-]+: (?:Bus error|Illegal instruction)'
    cause: signal
    rank: echo
    fix: A native library crashed. Check that compiled packages fit this PyTorch, CUDA and CPU. PYTHONFAULTHANDLER=1 shows where it was.
  - pattern: '(?:exitcode: |return code = )-(?:4|7|8|11)\b|(?:with signal|<Signals\.) ?SIG(?:SEGV|BUS|ILL|FPE)|killed by signal: Segm'
    cause: signal
    weight: none
    rank: echo
    fix: A native library crashed. Check that compiled packages fit this PyTorch, CUDA and CPU. PYTHONFAULTHANDLER=1 shows where it was.
  - pattern:
      - 'on node (?P<node>[\w.-]*\w) exited on signal (?:4|7|8|11) '
      - '^(?:Illegal instruction|Bus error)(?: +\(core dumped\))?$'
      - '^(?:double free or corruption|corrupted (?:size|double-linked)|(?:free|malloc|realloc|munmap_chunk)\(\): )'
    cause: signal
    weight: none
    rank: echo
    fix: A native library crashed. Check that compiled packages fit this PyTorch, CUDA and CPU. PYTHONFAULTHANDLER=1 shows where it was.
  - pattern: 'Check failed: |Assertion .{1,200} failed\.$'
    cause: signal
    weight: none
    rank: echo
    fix: A native library aborted the process, because this check failed. Read the log above it.
  - pattern: '(?:exitcode: |return code = )-9\b|(?:with signal|<Signals\.) ?SIGKILL'
    cause: signal
    weight: none
    rank: echo
  - pattern: ': line \d+: +\d+ Killed'
    cause: signal
    weight: final
    rank: echo
  - pattern:
      - 'failed \(exitcode: -(?:[1-9]|1[0-46-9]|[2-9]\d)\)'
      - '\[ERROR\] .* exits with return code = -(?:[1-9]|1[0-46-9]|[2-9]\d)$'
    cause: signal
    weight: fatal
    rank: vague
  - pattern: ': line \d+: +\d+ Aborted'
    cause: signal
    weight: final
    rank: vague
    fix: A native library aborted the process. Its reason is usually just above this line.
  - pattern: 'Worker exit type: SYSTEM_ERROR'
    cause: signal
    rank: vague
    fix: A Ray worker died without a word, which is usually a lack of host memory or a crash in a native library. Its own log is under /tmp/ray on its node.
  - pattern:
      - '^(?:\S+ )?\[?(?:ERROR|FATAL)\b|^\[?\d[\d/T :.,-]{7,30}\]?.{0,80}\b(?:ERROR|FATAL)\b'
      - '^(?:Fatal )?error: |^Error\b'
      - '^\S+: line \d+: \S'
    cause: exception
    blame: unknown
    rank: vague
