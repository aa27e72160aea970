signatures:
  - pattern:
      - '^FATAL: {2,}\S'
      - '^FATAL: +(?:container creation failed|could not open image|[Ww]hile |Unable to handle)'
      - 'error: pyxis: {3,}(?:\[ERROR\]|[\w-]+: )'
      - '\[ERROR\] (?:No such file or directory: \S+\.sqsh|URL \S+ returned error code)'
      - 'Error: OCI runtime |ERROR +: Failed to (?:create|mount|set) '
      - 'Error response from daemon|nvidia-container-cli: .*error: '
    cause: environment
    weight: final
    rank: plain
    fix: The container did not start. Check that its image and each folder that it mounts exist on the compute node.
  - pattern:
      - '^enroot-\w+: failed to |^ch-run\[\d+\]: error: |FAILED to lookup \w+ image'
      - '^Error: .*(?:image not known|short-name resolution|initializing source docker)'
    cause: environment
    weight: none
    rank: plain
    fix: The container did not start. Check that its image and each folder that it mounts exist on the compute node.
  - pattern: 'error: TaskProlog failed|error: spank: required plugin'
    cause: environment
    blame: unknown
    weight: none
    rank: echo
    fix: Slurm could not set the task up. Check the script's --task-prolog and container options. If it has none, report it to the site.
  - pattern: 'error occurred in MPI_Init|Fatal error in P?MPI_Init'
    cause: environment
    weight: none
    rank: echo
    fix: MPI did not start. Give srun the --mpi that this MPI was built for, such as --mpi=pmix, or start it with mpirun.
  - pattern: 'error: No interpreter found|^pyenv: version .* is not installed'
    cause: environment
    weight: none
    rank: plain
    fix: That Python is not installed where the job looks. Install it from a login node.
  - pattern: 'Missing path to your environment variable|You appear to be missing MuJoCo'
    cause: environment
    weight: none
    rank: plain
    fix: Put MuJoCo's bin folder on LD_LIBRARY_PATH in the script.
  - pattern: 'AF_UNIX path length cannot exceed'
    cause: config_error
    weight: none
    rank: plain
    fix: Ray's temporary folder has too long a path for a socket. Set RAY_TMPDIR to a short one, such as /tmp/$USER.
  - pattern: 'error: pyxis: (?:couldn.t start container|failed to import|container start failed)'
    cause: environment
    weight: final
    rank: vague
    fix: The container did not start. Check that its image and each folder that it mounts exist on the compute node.
  - pattern:
      - 'ERROR:.*Unable to locate a modulefile|ERROR: .*(?:cannot be loaded due to|Module evaluation aborted)|ERROR:\d+: (?:Tcl command|Module )'
      - 'Lmod has detected the following error: '
      - '==> Error: .* matches (?:no installed|multiple) packages'
    cause: environment
    rank: plain
    fix: A module did not load. 'module spider NAME' or 'module avail' shows its versions, and what must be loaded before it.
  - pattern:
      - 'CondaError: Run .conda init|CommandNotFoundError: Your shell has not been properly configured'
      - ': line \d+: (?:conda|mamba|micromamba): command not found'
      - 'conda: error: argument COMMAND: invalid choice'
    cause: environment
    rank: plain
    fix: A job's shell has not set conda up. Source etc/profile.d/conda.sh from conda's folder before 'conda activate'.
  - pattern:
      - 'Environment(?:Name|Location)NotFound'
      - ': line \d+: \S*(?:activate|/conda\.sh): No such file or directory'
    cause: environment
    rank: plain
    fix: The environment that the script activates is not there. Check its name or path as the compute node sees it.
  - pattern: 'Could not find conda environment|Not a conda environment|Cannot activate, prefix does not exist'
    cause: environment
    weight: none
    rank: plain
    fix: The environment that the script activates is not there. Check its name or path as the compute node sees it.
  - pattern:
      - ': line \d+: (?:\S*/)?(?:module|apptainer|singularity|enroot): (?:command not found|No such file)'
      - 'env: .{1,3}python[\d.]*.{1,3}: No such file|error: Failed to spawn: '
    cause: environment
    rank: plain
    fix: The program is not on the job's PATH. Load its module or activate its environment in the script.
  - pattern:
      - ': line \d+: (?:\S*/)?python[\d.]*: (?:command not found|No such file)'
      - 'error: execve\(\): (?:\S*/)?(?:python[\d.]*|torchrun|accelerate|deepspeed|ray|uv): '
      - ': bad interpreter: |: line \d+: .*(?:required file not found|Exec format error)'
    cause: environment
    weight: final
    rank: plain
    fix: The program is not on the job's PATH, or cannot run on that node. Load its module or activate its environment in the script.
  - pattern: ': error while loading shared libraries: '
    cause: environment
    weight: final
    rank: plain
    fix: Load the module that the program was built with, or add the library's folder to LD_LIBRARY_PATH.
  - pattern: '^\S+: \S+: version .GLIBC\w*_[\d.]+. not found'
    cause: environment
    weight: none
    rank: plain
    fix: The program was built for a newer system than the node's. Run it in a container, or build it again there.
  - pattern: 'DNN library initialization failed|Loaded runtime CuDNN library: |cuDNN version incompatibility'
    cause: environment
    weight: none
    rank: plain
    fix: cuDNN did not start. Check that no module puts another version first on LD_LIBRARY_PATH, and that the GPU has free memory.
  - pattern: 'RuntimeEnvSetupError'
    cause: environment
    weight: none
    rank: plain
    fix: Ray could not build the runtime_env on a node. Check its packages and working_dir. A compute node may have no internet.
  - pattern: '^Fatal Python error: (?:init_|Py_Initialize|Failed to import encodings)|Error: No module named .encodings.'
    cause: environment
    weight: final
    rank: root
    fix: Python cannot find its own library. Unset PYTHONHOME, or build the environment again if scratch was purged.
  - pattern:
      - 'Cannot initialize a (?:headless )?EGL|gladLoadGL error|EGLError|eglQueryString|glGetError'
      - 'an OpenGL platform library has not been loaded|Failed to initialize (?:GLFW|OpenGL)|NoSuchDisplayException'
    cause: environment
    weight: none
    rank: plain
    fix: A compute node has no display. Set MUJOCO_GL=egl on a node with a GPU and EGL's libraries, or MUJOCO_GL=osmesa, or turn rendering off.
  - pattern: 'ErrorIncompatibleDriver|ERROR_INCOMPATIBLE_DRIVER|ErrorInitializationFailed|Failed to create any GPU devices'
    cause: environment
    weight: none
    rank: root
    fix: Vulkan found no driver. Run it on a GPU that can render, and give the container the host's Vulkan files (VK_ICD_FILENAMES).
  - pattern: 'Error building extension|CUDAMismatchException|CUDA_HOME (?:environment variable is not set|does not exist)|Failed to find C compiler'
    cause: environment
    weight: none
    rank: plain
    fix: An extension is compiled at the start. Load a compiler, and the CUDA version that PyTorch was built with.
  - pattern: 'ImportError.*(?:undefined symbol|GLIBC\w*_[\d.]+. not found|cannot open shared object file)'
    cause: import_error
    weight: none
    rank: plain
    fix: A compiled package does not fit this environment. Load the modules that it was built with, or build it again for this PyTorch and CUDA.
  - pattern: '^\S*python[\d.]*: No module named '
    cause: import_error
    weight: final
    rank: plain
  - pattern: 'ModuleNotFoundError|ImportError|: No module named '
    cause: import_error
    weight: none
    rank: plain
