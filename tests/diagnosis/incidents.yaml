# Model-labelled. <name> stands for one of the PARTS in test_incidents.py.
# An answer is the cause, the blame, a pattern for the headline, and words of the fix.
- answer: [gpu_fault, infrastructure, '^CUDA error: unc', 'exclude']
  log: |
    terminate called after throwing an instance of 'c10::Error'
      what():  CUDA error: uncorrectable NVLink error detected
    E0302 10:04:11.1 900 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: -6) local_rank: 1
    <torchrun>
- answer: [gpu_fault, infrastructure, 'ECC', 'exclude']
  log: |
    <worker>Traceback (most recent call last):
    <worker>RuntimeError: CUDA error: uncorrectable ECC error encountered
    <through ray>
    <actor died>
- answer: [gpu_fault, infrastructure, 'handle', '']
  log: |
    Unable to determine the device handle for GPU0000:03:00.0: Unknown Error
    <traceback>
    KeyError: 'reward'
- answer: [gpu_fault, infrastructure, '802', 'report']
  log: |
    /env/torch/cuda/__init__.py:129: UserWarning: CUDA initialization: Error 802: system not yet initialized
    <traceback>
    ValueError: ProcessGroupNCCL is only supported with GPUs, no GPUs found!
- answer: [gpu_fault, infrastructure, 'ECC', '']
  log: |
    <traceback>
    jax.errors.JaxRuntimeError: INTERNAL: CUDA_ERROR_ECC_UNCORRECTABLE
- answer: [gpu_fault, infrastructure, 'GPU Hang', '']
  log: |
    HW Exception by GPU node-2 (Agent handle: 0x55) reason :GPU Hang
- answer: [gpu_fault, null, '999', 'another node']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: Cuda failure 999 'unknown error'
    <torchrun>
- answer: [gpu_oom, user, 'out of memory', 'batch']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: Cuda failure 2 'out of memory'
    <torchrun>
- answer: [network, infrastructure, '10.0.0.2', '']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: socketStartConnect: Connect to 10.0.0.2<45763> failed : No such device
    <torchrun>
- answer: [config_error, user, 'Dupl', 'rank']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1000
    <torchrun>
- answer: [network, user, 'Bootstrap', 'NCCL_SOCKET_IFNAME']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: Bootstrap : no socket interface found
    <torchrun>
- answer: [exception, null, 'truncated', 'NCCL_DEBUG']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: Message truncated : received 512 bytes instead of 256
    <torchrun>
- answer: [exception, null, '^torch.*NCCL error in', 'NCCL']
  log: |
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: 
    [rank9]: Exception raised from checkForNCCLErrors at x.cpp:1
    <torchrun>
- answer: [network, infrastructure, '^NET/IB', 'interconnect']
  log: |
    n2:71:99 [0] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer 10.0.0.6<39> with error 12
    [rank0]:[E302 10:12:04.1 ProcessGroupNCCL.cpp:632] [Rank 0] Watchdog caught collective operation timeout
    <torchrun>
- answer: [exception, user, '^KeyError', 'trace']
  log: |
    <traceback>
    KeyError: 'reward'
    [rank9]: Traceback (most recent call last):
    [rank9]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, internal error, NCCL version 2.26.2
    [rank9]: ncclInternalError: Internal check failed.
    [rank9]: Last error:
    [rank9]: NET/IB : Got completion from peer 10.0.0.6<39> with error 12
    <torchrun>
- answer: [nccl_timeout, null, '^Watchdog', 'rank']
  log: |
    [rank0]:[E302 10:12:04.1 ProcessGroupNCCL.cpp:632] [Rank 0] Watchdog caught collective operation timeout
    Fatal Python error: Aborted
    E0302 10:04:11.1 900 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: -6) local_rank: 1
    <torchrun>
- answer: [signal, null, 'Segmentation', 'native']
  log: |
    [rank1]: Fatal Python error: Segmentation fault
    [rank0]:[E302 10:12:04.1 ProcessGroupNCCL.cpp:632] [Rank 0] Watchdog caught collective operation timeout
    <torchrun>
- answer: [signal, null, '-9', 'memory']
  log: |
    <traceback>
    RuntimeError: Connection closed by peer
    E0302 10:04:11.1 900 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: -9) local_rank: 1
    <torchrun>
- answer: [signal, null, '-11', 'native']
  log: |
    [2026-03-02 10:00:00,1] [ERROR] [launch.py:324:sigkill_handler] ['python', 'a.py'] exits with return code = -11
- answer: [signal, null, 'fault', 'native']
  log: |
    Memory access fault by GPU node-2 (Agent handle: 0x55) on address 0x7f. Reason: Unknown.
- answer: [exception, user, '^Assertion failed', 'around this line']
  log: |
    terminate called after throwing an instance of 'c10::Error'
      what():  Assertion failed in the solver
    E0302 10:04:11.1 900 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: -6) local_rank: 1
    <torchrun>
- answer: [exception, user, '^KeyError', 'traceback']
  log: |
    <traceback>
    KeyError: 'reward'
    terminate called after throwing an instance of 'c10::Error'
      what():  CUDA error: driver shutting down
    E0302 10:04:11.1 900 torch/distributed/elastic/multiprocessing/api.py:869] failed (exitcode: -6) local_rank: 1
    <torchrun>
- answer: [signal, null, 'SIGSEGV', 'native']
  log: |
    <worker>Traceback (most recent call last):
    <worker>ValueError: a tool failed
    <worker>*** SIGSEGV received at time=1 on cpu 3 ***
    <through ray>
    <actor died>
- answer: [signal, null, 'SYSTEM_ERROR', 'host memory']
  log: |
    <through ray>
    <actor died>
    The actor is dead because its worker process has died. Worker exit type: SYSTEM_ERROR
- answer: [node_failure, infrastructure, 'node has died', '']
  log: |
    <through ray>
    <actor died>
    The actor is dead because its node has died. Node Id: ab
- answer: [exception, user, '^my.errors', 'traceback']
  log: |
    <through ray>
    my.errors.BadTerrain: too steep
- answer: [host_oom, user, 'low', 'Ray']
  log: |
    <through ray>
    ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.
- answer: [gpu_oom, user, '^ValueError: To serve', 'max_model_len']
  log: |
    <engine>Traceback (most recent call last):
    <engine>ValueError: To serve at least one request, 8 GiB KV cache is needed, which is larger than the available KV cache memory
    <through ray>
    RuntimeError: Engine core initialization failed. See root cause above.
- answer: [network, infrastructure, '^zmq', 'port']
  log: |
    <engine>Traceback (most recent call last):
    <engine>zmq.error.ZMQError: Address already in use
    <through ray>
    RuntimeError: Engine core initialization failed. See root cause above.
- answer: [exception, user, '^AssertionError', '']
  log: |
    <engine>Traceback (most recent call last):
    <engine>AssertionError: heads must divide
    <through ray>
    RuntimeError: Engine core initialization failed. See root cause above.
- answer: [gpu_oom, user, 'Not enough', 'mem_fraction_static']
  log: |
    [2026-03-02 10:00:00 TP0] Scheduler hit an exception: <traceback>
    RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.
    [2026-03-02 10:00:00] Received sigquit from a child process.
    <shell>71 Killed python a.py
- answer: [gpu_oom, user, 'NPU', '']
  log: |
    <traceback>
    RuntimeError: NPU out of memory. Tried to allocate 2 GiB
- answer: [gpu_oom, user, 'MPS', '']
  log: |
    <traceback>
    RuntimeError: MPS backend out of memory (MPS allocated: 9 GB)
- answer: [gpu_oom, user, 'HSA', '']
  log: |
    <traceback>
    RuntimeError: HSA Error 4104: HSA_STATUS_ERROR_OUT_OF_RESOURCES
- answer: [gpu_oom, user, '^PhysX', '']
  log: |
    <kit>[omni.physx.plugin] PhysX error: PxgCudaDeviceMemoryAllocator failed to allocate memory 67108864 bytes!
    <shell>71 Segmentation fault
- answer: [host_oom, null, 'Bus', '/dev/shm']
  log: |
    <traceback>
    RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error. It is possible that dataloader's workers are out of shared memory.
- answer: [disk_quota, null, 'unexpected pos', 'checkpoint']
  log: |
    <traceback>
    RuntimeError: [enforce fail at inline_container.cc:659] . unexpected pos 464 vs 376
- answer: [disk_quota, null, 'serializing', '']
  log: |
    <traceback>
    safetensors_rust.SafetensorError: Error while serializing: IoError(Os { code: 28, kind: StorageFull })
- answer: [filesystem, infrastructure, '108', 'file system']
  log: |
    <traceback>
    BrokenPipeError: [Errno 108] Cannot send after transport endpoint shutdown: '/lus/a'
- answer: [filesystem, infrastructure, 'Remote I/O', '']
  log: |
    <traceback>
    OSError: [Errno 121] Remote I/O error
    [rank0]:[E302 10:12:04.1 ProcessGroupNCCL.cpp:632] [Rank 0] Watchdog caught collective operation timeout
    <torchrun>
- answer: [filesystem, infrastructure, 'Input/output', '']
  log: |
    <shell>/gpfs/env/bin/python: Input/output error
- answer: [network, null, 'huggingface', 'HF_HUB_OFFLINE']
  log: |
    <traceback>
    socket.gaierror: [Errno -2] Name or service not known
    <chained>
    <traceback>
    OSError: We couldn't connect to 'https://huggingface.co' to load the files
- answer: [network, null, 'clients', 'MASTER_ADDR']
  log: |
    <traceback>
    torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined.
    <torchrun>
- answer: [environment, user, 'enroot-mount', 'mounts']
  log: |
    slurmstepd-n1: error: pyxis: container start failed with error code: 1
    slurmstepd-n1: error: pyxis:     enroot-mount: failed to mount: /data at /raid/x: No such file or directory
    slurmstepd-n1: error: pyxis: couldn't start container
- answer: [environment, user, 'start container', 'image']
  log: |
    slurmstepd-n1: error: pyxis: couldn't start container
    slurmstepd: error: Failed to invoke spank plugin stack
- answer: [environment, user, 'a.sif', 'image']
  log: |
    FATAL:   could not open image /a.sif: failed to retrieve path for /a.sif
- answer: [environment, user, 'cuda/12', 'spider']
  log: |
    Lmod has detected the following error: The following module(s) are unknown:
    "cuda/12"

    <traceback>
    ModuleNotFoundError: No module named 'torch'
- answer: [exception, user, '^KeyError', '']
  log: |
    Lmod has detected the following error: Unable to load module
    <traceback>
    KeyError: 'reward'
- answer: [environment, user, 'conda init', 'conda.sh']
  log: |
    CondaError: Run 'conda init' before 'conda activate'

    <shell>torchrun: command not found
- answer: [environment, user, 'environment: rl', 'activates']
  log: |
    EnvironmentNameNotFound: Could not find conda environment: rl
- answer: [environment, user, 'execve', 'PATH']
  log: |
    slurmstepd: error: execve(): python: No such file or directory
- answer: [environment, user, 'libpython', 'LD_LIBRARY_PATH']
  log: |
    python: error while loading shared libraries: libpython3.11.so.1.0: cannot open shared object file: No such file or directory
- answer: [environment, user, 'init_fs', 'PYTHONHOME']
  log: |
    Fatal Python error: init_fs_encoding: failed to get the Python codec
    ModuleNotFoundError: No module named 'encodings'
- answer: [environment, user, 'EGL', 'MUJOCO_GL']
  log: |
    <traceback>
    ImportError: Cannot initialize a headless EGL display.
- answer: [config_error, user, 'processors', '']
  log: |
    srun: error: Unable to create step for job 7: More processors requested than permitted
- answer: [exception, null, '^the dataset is empty', 'around this line']
  log: |
    loading
    2026-03-02 10:00:00,1 - train - ERROR - the dataset is empty
- answer: [exception, null, 'unbound', 'around this line']
  log: |
    <shell>DATA: unbound variable
