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
- answer: [gpu_fault, infrastructure, 'ECC error encountered$', 'exclude']
  log: |
    [default0]:[rank12]:[E817 17:40:34.2 ProcessGroupNCCL.cpp:1515] [PG 0 (default_pg) Rank 12] Process group watchdog thread terminated with exception: CUDA error: uncorrectable ECC error encountered
    [default0]:frame #0: c10::Error::Error(c10::SourceLocation, std::string) + 0x96 (0x1536 in /env/libc10.so)
    [default0]:Fatal Python error: Aborted
    <torchrun>
- answer: [gpu_fault, infrastructure, 'ECC', '']
  exit: 134
  log: |
    <traceback>
    RuntimeError: cuda runtime error (39) : uncorrectable ECC error encountered at THCCachingHostAllocator.cpp:265
    terminate called without an active exception
- answer: [gpu_fault, infrastructure, 'NVML', 'driver']
  log: |
    Failed to initialize NVML: Driver/library version mismatch
    <traceback>
    RuntimeError: No CUDA GPUs are available
- answer: [gpu_fault, infrastructure, 'mismatch', 'driver']
  log: |
    <traceback>
    torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, unhandled system error
    Last error:
    nvmlInit_v2() failed: Driver/library version mismatch
- answer: [gpu_fault, infrastructure, 'Xid', '']
  log: |
    [Mon Mar  2 10:00:00 2026] NVRM: Xid (PCI:0000:3b:00): 79, pid=12, GPU has fallen off the bus.
    <traceback>
    RuntimeError: CUDA error: unspecified launch failure
- answer: [gpu_fault, infrastructure, 'fabric', '']
  log: |
    <traceback>
    RuntimeError: CUDA error: the NVLink fabric manager is not running: system not yet initialized
- answer: [gpu_fault, infrastructure, 'ECC', '']
  log: |
    2026-03-02 10:00:00.107428: F external/xla/xla/stream_executor/cuda/cuda_driver.cc:1166] failed to synchronize: CUDA_ERROR_ECC_UNCORRECTABLE
    <shell>71 Aborted                 (core dumped) python train.py
- answer: [gpu_fault, infrastructure, 'ECC', '']
  log: |
    <kit>[carb.cudainterop.plugin] CUDA error 214: cudaErrorECCUncorrectable - uncorrectable ECC error encountered)
    <kit>[omni.physx.plugin] PhysX error: Synchronizing GPU Narrowphase failed! 214
- answer: [gpu_oom, user, 'cumem', 'gpu_memory_utilization']
  log: |
    <worker>CUDA Error: out of memory at /workspace/csrc/cumem_allocator.cpp:56
    <worker>*** SIGSEGV received at time=1 on cpu 3 ***
    <through ray>
    <actor died>
- answer: [gpu_oom, user, 'out of memory', '']
  log: |
    <worker>[torch_memory_saver.cpp] CUresult error: 2 (out of memory) file=csrc/utils.h func=cu_mem_create line=188
    <through ray>
    <actor died>
- answer: [gpu_oom, user, 'out of memory', '']
  log: |
    <traceback>
    RuntimeError: Triton Error [CUDA]: out of memory
- answer: [gpu_oom, user, 'OUT_OF', '']
  log: |
    <traceback>
    RuntimeError: Native API failed. Native API returns: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)
- answer: [gpu_oom, user, 'HIP out', '']
  log: |
    3: [rank3]: torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.
    0: [rank0]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4000
- answer: [gpu_oom, user, 'Failed to allocate', '']
  log: |
    <traceback>
    RuntimeError: Failed to allocate 4096 bytes on device 'cuda:0'
- answer: [gpu_oom, user, 'Out of memory', '']
  log: |
    <traceback>
    jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.
    --------------------
    For simplicity, JAX has removed its internal frames from the traceback of the following exception.
- answer: [exception, user, 'RESOURCE_EXHAUSTED', '']
  log: |
    <traceback>
    google.genai.errors.ClientError: 429 RESOURCE_EXHAUSTED. You exceeded your current quota
- answer: [gpu_oom, user, 'warming up', 'max_num_seqs']
  log: |
    <engine>RuntimeError: CUDA out of memory occurred when warming up sampler with 1024 dummy requests.
    <through ray>
    RuntimeError: Engine core initialization failed. See root cause above.
- answer: [gpu_oom, user, 'Capture cuda graph', '']
  log: |
    <traceback>
    Exception: Capture cuda graph failed: CUDA out of memory. Tried to allocate 20.00 MiB.
- answer: [host_oom, user, 'bad_alloc', '--mem']
  exit: 134
  log: |
    terminate called after throwing an instance of 'std::bad_alloc'
      what():  std::bad_alloc
    <shell>71 Aborted                 (core dumped) python train.py
- answer: [network, infrastructure, 'ibv_reg_mr', 'ulimit -l']
  log: |
    n2:71:99 [0] misc/ibvwrap.cc:278 NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory
    <traceback>
    RuntimeError: NCCL error: unhandled system error (run with NCCL_DEBUG=INFO for details)
- answer: [network, infrastructure, 'ibv_modify_qp', '']
  log: |
    <traceback>
    torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, unhandled system error
    ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.
    Last error:
    Call to ibv_modify_qp failed with error Network is unreachable
- answer: [network, infrastructure, 'OFI', '']
  log: |
    10.0.87.143: n2:149:298 [5] ofi_process_cq:1023 NCCL WARN NET/OFI Request 0x1 completed with error. RC: 5. Error: 107
    10.0.87.143: Traceback (most recent call last):
    10.0.87.143: RuntimeError: NCCL error in: ProcessGroupNCCL.cpp:825, unhandled system error
- answer: [network, infrastructure, 'Transport retry', '']
  exit: 134
  log: |
    [n2:7101:0:7101] ib_mlx5_log.c:177  Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81)
    <shell>71 Aborted                 (core dumped) python train.py
- answer: [network, infrastructure, 'NET/Socket|socketProgress', '']
  log: |
    [rank0]:[E302 10:12:04.1 ProcessGroupNCCL.cpp:1595] [PG ID 0 Rank 0] Process group watchdog thread terminated with exception: NCCL error: remote process exited or there was a network error, NCCL version 2.21.5
    ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.
    Last error:
    socketProgress: Connection closed by remote peer n7<40000>
    <torchrun>
- answer: [network, infrastructure, 'address already in use', 'port']
  log: |
    ERROR:    [Errno 98] error while attempting to bind on address ('0.0.0.0', 8000): address already in use
- answer: [network, null, 'Connection refused', 'service']
  log: |
    <traceback>
    ConnectionRefusedError: [Errno 111] Connection refused
- answer: [network, null, 'GCS', 'Ray']
  log: |
    [2026-03-02 10:00:00,1 E 71 99] gcs_rpc_client.h:179: Failed to connect to GCS within 60 seconds. GCS may have been killed. The program will terminate.
- answer: [network, null, 'Ray cluster', 'Ray']
  log: |
    <traceback>
    ConnectionError: Could not find any running Ray cluster. Please specify the one to connect to.
- answer: [network, null, 'JAX distributed', 'MASTER_ADDR']
  exit: 134
  log: |
    2026-03-02 10:00:00.1: F external/xla/xla/pjrt/distributed/client.h:80] Terminating process because the JAX distributed service detected fatal errors. absl::Status: DEADLINE_EXCEEDED: Deadline Exceeded
- answer: [node_failure, infrastructure, 'marked dead', '']
  log: |
    (raylet) The node with node id: ab and address: 10.0.0.6 and node name: n2 has been marked dead because the detector has missed too many heartbeats from it.
    <through ray>
    ray.exceptions.ActorUnavailableError: The actor ab is unavailable: RpcError: RPC Error message: keepalive watchdog timeout
- answer: [signal, null, 'SYSTEM_ERROR', 'host memory']
  log: |
    (raylet) A worker died or was killed while executing a task by an unexpected system error. Worker IP address: 10.0.0.6 Worker exit type: SYSTEM_ERROR Worker exit detail: End of file. (1) The process is killed by SIGKILL by OOM killer. (3) The worker is crashed unexpectedly due to SIGSEGV.
    <through ray>
    <actor died>
- answer: [filesystem, infrastructure, 'Input/output', '']
  log: |
    <through ray>
    safetensors_rust.SafetensorError: Error while serializing: I/O error: Input/output error (os error 5)
- answer: [filesystem, infrastructure, 'Transport endpoint', '']
  log: |
    <shell>cd: /lustre/run: Transport endpoint is not connected
- answer: [filesystem, infrastructure, 'Stale', '']
  log: |
    python: can't open file '/proj/train.py': [Errno 116] Stale file handle
- answer: [disk_quota, null, 'quota exceeded', '']
  log: |
    <traceback>
    torch.distributed.checkpoint.api.CheckpointException: CheckpointException ranks:dict_keys([0, 1])
    Traceback (most recent call last): (RANK 0)
      File "filesystem.py", line 3, in write
    OSError: [Errno 122] Disk quota exceeded
    <torchrun>
- answer: [disk_quota, null, 'os error 28', '']
  log: |
    <traceback>
    safetensors_rust.SafetensorError: Error while serializing: I/O error: No space left on device (os error 28)
- answer: [disk_quota, null, 'File too large', '']
  log: |
    <traceback>
    OSError: [Errno 27] File too large: '/scratch/model_100.pt'
- answer: [environment, user, 'switchroot', 'image']
  log: |
    pyxis: importing docker image ...
    slurmstepd: error: pyxis: container start failed with error code: 1
    slurmstepd: error: pyxis: printing contents of log file ...
    slurmstepd: error: pyxis:     enroot-switchroot: failed to execute: /bin/bash: No such file or directory
    slurmstepd: error: pyxis: couldn't start container
    slurmstepd: error: spank: required plugin spank_pyxis.so: task_init() failed with rc=-1
    srun: error: n2: task 1: Exited with exit code 1
- answer: [environment, user, 'import docker image', 'image']
  log: |
    slurmstepd: error: pyxis: child 10028 failed with error code: 1
    slurmstepd: error: pyxis: failed to import docker image
    slurmstepd: error: pyxis:     [INFO] Querying registry for permission grant
    slurmstepd: error: pyxis: couldn't start container
- answer: [environment, user, 'executable file not found', '']
  exit: 255
  log: |
    INFO:    Converting SIF file to temporary sandbox...
    FATAL:   "python": executable file not found in $PATH
- answer: [environment, user, 'user namespace', '']
  log: |
    ERROR  : Failed to create user namespace: user namespace disabled
- answer: [environment, user, 'Error: ', '']
  exit: 125
  log: |
    Error: OCI runtime error: crun: executable file `python` not found in $PATH
- answer: [environment, user, 'cannot be loaded', 'spider']
  log: |
    Lmod has detected the following error: These module(s) or extension(s) exist but cannot be loaded as requested: "cuda/12.1"
       Try: "module spider cuda/12.1" to see how to load the module(s).
    <shell>torchrun: command not found
- answer: [environment, user, 'unknown: "py', 'spider']
  log: |
    Lmod has detected the following error: The following module(s) are unknown: "python/3.9"
    <shell>activate: No such file or directory
    <traceback>
    ImportError: No module named torch
- answer: [environment, user, 'Tcl command', 'module']
  log: |
    apps/anaconda(34):ERROR:102: Tcl command execution failed: set anacondas glob
- answer: [environment, user, 'invalid choice', 'conda.sh']
  exit: 2
  log: |
    usage: conda [-h] [--no-plugins] [-V] COMMAND ...
    conda: error: argument COMMAND: invalid choice: 'activate' (choose from 'clean', 'compare')
- answer: [environment, user, 'Could not find conda', '']
  log: |
    Could not find conda environment: rl
    You can list all discoverable environments with `conda info --envs`.
- answer: [environment, user, 'libmamba', '']
  log: |
    critical libmamba Cannot activate, prefix does not exist at: '/home/a/envs/rl'
- answer: [environment, user, 'GLIBC', '']
  log: |
    python: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by python)
- answer: [environment, user, 'bad interpreter', '']
  exit: 126
  log: |
    /var/spool/slurmd/job7/slurm_script: /env/bin/torchrun: /old/bin/python3: bad interpreter: No such file or directory
- answer: [environment, user, 'env: ', '']
  exit: 127
  log: |
    /usr/bin/env: 'python': No such file or directory
- answer: [environment, user, 'torchrun', 'PATH']
  exit: 2
  log: |
    slurmstepd: error: execve(): torchrun: No such file or directory
    srun: error: n1: task 0: Exited with exit code 2
- answer: [environment, user, 'Failed to spawn', '']
  exit: 2
  log: |
    error: Failed to spawn: `train`
      Caused by: No such file or directory (os error 2)
- answer: [environment, user, 'DNN library', 'cuDNN']
  log: |
    <traceback>
    jaxlib.xla_extension.XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed. Look at the errors above.
- answer: [environment, user, 'runtime env', '']
  log: |
    <traceback>
    ray.exceptions.RuntimeEnvSetupError: Failed to set up runtime environment.
- answer: [exception, null, 'syntax error', 'around this line']
  exit: 2
  log: |
    <shell>syntax error near unexpected token `fi'
    <shell>`fi'
- answer: [exception, user, 'Permission denied', '']
  log: |
    mkdir: cannot create directory '/scratch/other': Permission denied
- answer: [exception, user, 'loss scale', 'diverged']
  log: |
    n2: Traceback (most recent call last):
    n2:   File "loss_scaler.py", line 175, in update_scale
    n2: Exception: Current loss scale already at minimum - cannot decrease scale anymore. Exiting run.
    n2: [2026-03-02 10:00:00,1] [ERROR] [launch.py:324:sigkill_handler] ['python', 'a.py'] exits with return code = 1
    pdsh@n1: n2: ssh exited with exit code 1
- answer: [exception, user, '^ValueError: bad shape', '']
  log: |
    <traceback>
    torch.multiprocessing.spawn.ProcessRaisedException:

    -- Process 0 terminated with the following error:
    <traceback>
    ValueError: bad shape
- answer: [exception, user, '^KeyError', '']
  log: |
    ╭──────────── Traceback (most recent call last) ────────────╮
    │ /proj/train.py:3 in <module>                              │
    │ ❱ 3 │ raise OSError("No space left on device")            │
    ╰───────────────────────────────────────────────────────────╯
    KeyError: 'lr'
    <traceback>
    subprocess.CalledProcessError: Command '['python', 'train.py']' returned non-zero exit status 1.
- answer: [exception, user, '^KeyError', '']
  log: |
    <worker>Traceback (most recent call last):
    <worker>torch.OutOfMemoryError: CUDA out of memory
    <through ray>
    KeyError: 'score'
- answer: [exception, user, 'device-side assert', 'CUDA_LAUNCH_BLOCKING']
  log: |
    ../aten/src/ATen/native/cuda/Indexing.cu:1255: indexSelectSmallIndex: block: [0,0,0], thread: [0,0,0] Assertion `srcIndex < srcSelectDimSize` failed.
    <traceback>
    RuntimeError: CUDA error: device-side assert triggered
- answer: [exception, null, 'PhysX', '']
  log: |
    <kit>[omni.physx.plugin] PhysX error: GPU convexCoreConvexNphase_Kernel fail to launch!!
    , FILE /builds/physx/PxgNarrowphaseCore.cpp, LINE 920
    There was an error running python
- answer: [environment, user, 'GPU devices', 'Vulkan']
  exit: 139
  log: |
    <kit>[gpu.foundation.plugin] Failed to create any GPU devices, including an attempt with compatibility mode.
    ./python.sh: line 41: 71 Segmentation fault      (core dumped) $python_exe "$@" $args
    There was an error running python
- answer: [signal, null, 'Check failed', '']
  exit: 134
  log: |
    F0302 10:00:00.100000 71 gpu_executor.cc:420] Check failed: stream != nullptr
    *** Check failure stack trace: ***
    <shell>71 Aborted                 (core dumped) python train.py
- answer: [signal, null, 'double free', 'native']
  exit: 134
  log: |
    double free or corruption (out)
    Fatal Python error: Aborted
- answer: [signal, null, 'Segmentation', 'native']
  exit: 139
  log: |
    mpirun noticed that process rank 3 with PID 0 on node n2 exited on signal 11 (Segmentation fault).
- answer: [signal, null, 'Illegal', 'CPU']
  exit: 132
  log: |
    Illegal instruction (core dumped)
- answer: [signal, null, 'signal 9', 'memory']
  exit: 137
  log: |
    srun: error: n2: task 1: Killed
- answer: [config_error, user, 'divisible', '']
  log: |
    <traceback>
    pydantic_core._pydantic_core.ValidationError: 1 validation error for VllmConfig
      Value error, Total number of attention heads (28) must be divisible by tensor parallel size (8). [type=value_error]
- answer: [node_failure, infrastructure, 'raylet died', 'exclude']
  log: |
    <through ray>
    ray.exceptions.LocalRayletDiedError: The task's local raylet died.
- answer: [node_failure, infrastructure, 'ObjectLost', '']
  log: |
    <through ray>
    ray.exceptions.ObjectLostError: All copies of ab have been lost due to node failure.
- answer: [network, null, 'Socket Timeout', 'MASTER_ADDR']
  log: |
    <traceback>
    RuntimeError: Socket Timeout
    <torchrun>
- answer: [network, null, 'wandb service', 'W&B']
  log: |
    <traceback>
    wandb.sdk.ServiceStartTimeoutError: Timed out waiting for wandb service to start after 30.0 seconds.
- answer: [network, null, 'APITimeout', 'service']
  log: |
    <traceback>
    openai.APITimeoutError: Request timed out.
- answer: [config_error, user, 'AF_UNIX', 'RAY_TMPDIR']
  log: |
    <traceback>
    OSError: AF_UNIX path length cannot exceed 107 bytes: '/scratch/ray/sockets/plasma_store'
- answer: [environment, user, 'enroot-mount', 'mounts']
  log: |
    enroot-mount: failed to mount: /a at /b: No such file or directory
- answer: [network, infrastructure, 'OFI poll failed', 'interconnect']
  log: |
    MPICH ERROR [Rank 9] [job id 7.0] [Mon Mar  2 10:11:42 2026] [nid005] - Abort(539602063) (rank 9 in comm 0): Fatal error in PMPI_Allreduce: Other MPI error, error stack:
    PMPI_Allreduce(497)............: MPI_Allreduce(sbuf=0x1, rbuf=0x2, count=4) failed
    MPIDI_OFI_handle_cq_error(1075): OFI poll failed (ofi_events.c:1077:MPIDI_OFI_handle_cq_error:Input/output error - PTLTE_NOT_FOUND)
    srun: error: nid005: task 9: Exited with exit code 255
- answer: [network, infrastructure, 'Destination is unreachable', 'interconnect']
  log: |
    [1772445056.999016] [gpu3:24269:0]         select.c:630  UCX  ERROR   no active messages transport to <no debug data>: Destination is unreachable
    [gpu3:24269] *** Process received signal ***
    [gpu3:24269] Signal: Aborted (6)
- answer: [gpu_fault, infrastructure, 'NVLink', 'exclude']
  log: |
    terminate called after throwing an instance of 'std::system_error'
      what():  Transport endpoint is not connected
    terminate called after throwing an instance of 'c10::Error'
      what():  CUDA error: uncorrectable NVLink error detected during the execution
- answer: [no_gpu, null, 'num_gpus', 'GPU']
  log: |
    <traceback>
    torch.cuda.DeferredCudaCallError: CUDA call failed lazily at initialization with error: device >= 0 && device < num_gpus INTERNAL ASSERT FAILED at "CUDAContext.cpp":52, please report a bug to PyTorch. device=1, num_gpus=1
- answer: [gpu_fault, infrastructure, 'Error 802', 'exclude']
  log: |
    <traceback>
    RuntimeError: Unexpected error from cudaGetDeviceCount(). Did you run some cuda functions before calling NumCudaDevices() that might have already set an error? Error 802: system not yet initialized
- answer: [gpu_fault, infrastructure, 'GPU Hang', 'exclude']
  log: |
    HW Exception by GPU node-4 (Agent handle: 0x55) reason :GPU Hang
    <shell>4411 Aborted                 (core dumped) python train.py
- answer: [gpu_fault, infrastructure, 'nvmlDeviceGetHandleByIndex', 'node']
  log: |
    <traceback>
    torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled system error (run with NCCL_DEBUG=INFO for details), NCCL version 2.20.5
    ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.
    Last error:
    nvmlDeviceGetHandleByIndex(3) failed: Unknown Error
    <torchrun>
- answer: [gpu_fault, infrastructure, 'NVLink is down', 'node']
  log: |
    gpu3:71:99 [0] graph/paths.cc:300 NCCL WARN P2P is disabled between NVLINK connected GPUs 1 and 0. This should not be the case given their connectivity, and is probably due to a hardware issue. NVLink is down
    <traceback>
    torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled cuda error (run with NCCL_DEBUG=INFO for details)
    <torchrun>
- answer: [gpu_fault, infrastructure, 'BIT ECC', 'node']
  log: |
    <traceback>
    RuntimeError: ACL stream synchronize failed, error code:507054 HBM MULTI BIT ECC ERROR
- answer: [gpu_oom, user, 'OUT_OF_RESOURCES', '']
  log: |
    <traceback>
    RuntimeError: Native API failed. Native API returns: 40 (UR_RESULT_ERROR_OUT_OF_RESOURCES)
- answer: [gpu_oom, user, 'Out of memory', '']
  log: |
    <traceback>
    jaxlib._jax.XlaRuntimeError: INTERNAL: Failed to allocate 512.00MiB (536870912 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: Out of memory
- answer: [gpu_oom, user, 'Triton', '']
  log: |
    <traceback>
    RuntimeError: Triton Error [CUDA]: out of memory
- answer: [gpu_oom, user, 'Failed to allocate', '']
  log: |
    Warp CUDA error 2: out of memory (in function alloc_device_async, warp.cu:600)
    <traceback>
    RuntimeError: Failed to allocate 4096000 bytes on device 'cuda:0'
- answer: [gpu_oom, user, 'Out of memory', '']
  log: |
    <traceback>
    ValueError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.
- answer: [gpu_oom, user, 'RESOURCE', '']
  log: |
    <traceback>
    RuntimeError: [Error] nrt_tensor_allocate status=4 message="Not enough Neuron memory" NRT_RESOURCE
- answer: [environment, user, 'Missing path', 'MuJoCo']
  log: |
    <traceback>
    Exception: 
    Missing path to your environment variable. 
    Current values LD_LIBRARY_PATH=
    Please add following line to .bashrc:
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/home/u/.mujoco/mujoco210/bin
- answer: [environment, null, 'TaskProlog', '']
  log: |
    slurmstepd: error: TaskProlog failed status=1
    srun: error: gpu3: task 0: Exited with exit code 1
- answer: [environment, user, 'MPI_Init', '--mpi']
  log: |
    [gpu3:4411] OPAL ERROR: Unreachable in file pmix3x_client.c at line 111
    --------------------------------------------------------------------------
    The application appears to have been direct launched using "srun",
    but OMPI was not built with SLURM's PMI support and therefore cannot
    execute.
    --------------------------------------------------------------------------
    *** An error occurred in MPI_Init_thread
    srun: error: gpu3: task 0: Exited with exit code 1
- answer: [environment, user, 'image not known', '']
  log: |
    Error: localhost/trainer:latest: image not known
    srun: error: gpu3: task 0: Exited with exit code 125
- answer: [environment, user, 'lookup docker', '']
  log: |
    FAILED to lookup docker image trainer:latest
    srun: error: gpu3: task 0: Exited with exit code 1
- answer: [environment, user, 'ch-run', '']
  log: |
    ch-run[4411]: error: can't stat: /images/trainer.sqfs: No such file or directory (ch_core.c:120 2)
- answer: [environment, user, 'No interpreter found', '']
  log: |
    error: No interpreter found for Python 3.12 in managed installations or search path
- answer: [environment, user, 'pyenv', '']
  log: |
    pyenv: version `3.11.9' is not installed (set by /home/u/p/.python-version)
- answer: [environment, user, 'matches no', '']
  log: |
    ==> Error: Spec 'cuda@12.4' matches no installed packages.
    <traceback>
    ModuleNotFoundError: No module named 'torch'
- answer: [missing_file, user, 'uv: command not found', 'PATH']
  exit: 127
  log: |
    <shell>uv: command not found
- answer: [network, null, 'Failed to fetch', '']
  exit: 2
  log: |
    error: Failed to fetch: `https://packages.example/simple/torch/`
      Caused by: Request failed after 3 retries
      Caused by: dns error: failed to lookup address information: Name or service not known
- answer: [network, null, 'Could not resolve host', '']
  exit: 128
  log: |
    fatal: unable to access 'https://git.example/a/b.git/': Could not resolve host: git.example
- answer: [network, null, 'Connection timed out', '']
  log: |
    <traceback>
    TimeoutError: [Errno 110] Connection timed out
- answer: [network, null, 'Could not connect', '']
  log: |
    <traceback>
    botocore.exceptions.EndpointConnectionError: Could not connect to the endpoint URL: "https://bucket.example/ckpt"
- answer: [network, null, 'Connection refused', '']
  log: |
    <traceback>
    redis.exceptions.ConnectionError: Error 111 connecting to gpu3:6379. Connection refused.
- answer: [network, null, 'server can.t be reached', '']
  log: |
    <traceback>
    ConnectionError: The vLLM server can't be reached at http://gpu3:8000 after 240.0 seconds. Make sure the server is running by running `trl vllm-serve`.
- answer: [network, infrastructure, 'bind', 'port']
  log: |
    <traceback>
    RuntimeError: Failed to bind to address 0.0.0.0:50051; set GRPC_VERBOSITY=debug environment variable to see detailed error message.
- answer: [filesystem, infrastructure, 'Errno 5', '']
  log: |
    <traceback>
    OSError: [Errno 5] Unable to synchronously open file (file read failed: errno = 5, error message = 'Input/output error')
- answer: [filesystem, infrastructure, 'Host is down', '']
  log: |
    <traceback>
    OSError: [Errno 112] Host is down: '/mnt/share/data.parquet'
- answer: [filesystem, infrastructure, 'Input/Output', '']
  log: |
    <traceback>
    tensorflow.python.framework.errors_impl.UnknownError: /scratch/a/events.out.tfevents.1; Input/Output Error
- answer: [disk_quota, null, 'os error 122', '']
  log: |
    <traceback>
    safetensors_rust.SafetensorError: Error while serializing: I/O error: Disk quota exceeded (os error 122)
- answer: [disk_quota, null, 'file write failed', '']
  log: |
    <traceback>
    OSError: [Errno 28] Can't write data (file write failed: errno = 28)
- answer: [disk_quota, null, 'RESOURCE_EXHAUSTED', '']
  log: |
    <traceback>
    ValueError: RESOURCE_EXHAUSTED: Error writing local file "/scratch/ckpt/d/0a": Failed to write to file [OS error 122: Disk quota exceeded]
- answer: [host_oom, user, 'memory allocation', '']
  exit: 134
  log: |
    memory allocation of 8589934592 bytes failed
    <shell>4411 Aborted                 (core dumped) python train.py
- answer: [host_oom, user, 'memory limit', '--mem']
  exit: 137
  log: |
    slurmstepd: error: Job 7 exceeded memory limit (70123456 > 67108864), being killed
    slurmstepd: error: Exceeded job memory limit
- answer: [host_oom, user, 'Unable to allocate', '']
  log: |
    <traceback>
    numpy.core._exceptions.MemoryError: Unable to allocate 52.6 GiB for an array with shape (1000000, 4, 84, 84) and data type uint8
- answer: [node_failure, infrastructure, 'lost communication', 'exclude']
  log: |
    --------------------------------------------------------------------------
    ORTE has lost communication with a remote daemon.

      HNP daemon   : [[1,0],0] on node gpu1
      Remote daemon: [[1,0],1] on node gpu3
    --------------------------------------------------------------------------
- answer: [node_failure, infrastructure, 'Task launch', 'exclude']
  log: |
    srun: error: Task launch for StepId=7.0 failed on node gpu3: Unspecified error
    srun: error: Application launch failed: Unspecified error
    srun: Job step aborted
- answer: [nccl_timeout, null, 'Termination timeout', '']
  exit: 134
  log: |
    F0302 10:02:24.1 4411 rendezvous.cc:77] Termination timeout for `all reduce RendezvousKey{run_id=1}` of 40 seconds exceeded. Exiting to ensure a consistent program state.
    <shell>4411 Aborted                 (core dumped) python train.py
- answer: [exception, user, 'index out of bounds', '']
  log: |
    thread '<unnamed>' panicked at src/env.rs:40:9:
    index out of bounds: the len is 3 but the index is 7
    <traceback>
    pyo3_runtime.PanicException: index out of bounds: the len is 3 but the index is 7
- answer: [config_error, user, 'Unknown command line flag', '']
  log: |
    FATAL Flags parsing error: Unknown command line flag 'lrr'
    Pass --helpshort or --helpfull to see help on flags.
- answer: [config_error, user, 'not used by the HfArgumentParser', '']
  log: |
    <traceback>
    ValueError: Some specified arguments are not used by the HfArgumentParser: ['--lrr', '1']
- answer: [config_error, user, 'No such option', '']
  exit: 2
  log: |
    Usage: train.py [OPTIONS]
    Try 'train.py --help' for help.

    Error: No such option: --lrr
- answer: [config_error, user, '^Unrecognized options: --lrr$', '']
  exit: 2
  log: |
    ╭─ Unrecognized options ───────────────╮
    │ Unrecognized options: --lrr          │
    │ ──────────────────────────────────── │
    │ For full helptext, run ppo.py --help │
    ╰──────────────────────────────────────╯
- answer: [gpu_oom, user, 'CUDA out of memory', '']
  log: |
    ╭───────────── Traceback (most recent call last) ──────────────╮
    │ /work/train.py:3 in <module>                                 │
    │ ❱ 3 main()                                                   │
    ╰──────────────────────────────────────────────────────────────╯
    OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a 
    total capacity of 79.15 GiB
- answer: [exception, user, 'mat1 and mat2', '']
  log: |
    <traceback>
    RuntimeError: mat1 and mat2 shapes cannot be multiplied (8x4 and 3x64)
    wandb: 🚀 View run a at: https://wandb.example/a
    Exception ignored in: <function SubprocVecEnv.__del__ at 0x7f>
    <traceback>
    BrokenPipeError: [Errno 32] Broken pipe
- answer: [exception, user, 'bad action', '']
  log: |
    Process ForkServerProcess-3:
    <traceback>
    ValueError: bad action
    <traceback>
    EOFError
- answer: [exception, user, 'division', '']
  log: |
    <traceback>
    ZeroDivisionError: division by zero
    Exception ignored in atexit callback: <function _teardown at 0x7f>
    <traceback>
    AttributeError: 'NoneType' object has no attribute 'close'
