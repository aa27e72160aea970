signatures:
  - pattern:
      - 'fallen off the bus'
      - 'Unable to determine the device handle for [Gg][Pp][Uu]'
      - 'NVRM: Xid \([^)]*\): (?:48|6[234]|7[49]|9[245]|119|120|14\d)\b'
      - 'Error 802: system not yet initialized'
      - 'HW Exception by GPU'
    cause: gpu_fault
  - pattern:
      - 'uncorrectable (?:ECC|NVLink) error'
      - '[Uu]ncontained ECC|[Dd]ouble[- ][Bb]it ECC|[Uu]ncorrectable ECC'
      - 'pending row remap|[Rr]ow remapp\w+ (?:has )?fail'
      - 'CUDA_ERROR_(?:ECC_UNCORRECTABLE|NVLINK_UNCORRECTABLE|CONTAINED|HARDWARE_STACK_ERROR|SYSTEM_NOT_READY)'
      - '(?:cuda|hip)Error(?:ECC(?:Unc|NotC)orrectable|NvlinkUncorrectable|Contained|SystemNotReady)'
      - 'over nvlink or a hardware error'
      - 'system not yet initialized'
      - 'GPU is lost|NVMLError_GpuIsLost|GPU requires reset'
      - 'Failed to bind NVLink SHARP'
      - 'HSA_STATUS_ERROR_FATAL|HBM.{0,40}ECC'
      - 'nvml\w+\(.{0,20}\) failed: (?:Unknown Error|GPU)|probably due to a hardware issue'
    cause: gpu_fault
    weight: none
  - pattern:
      - 'Failed to initialize NVML: (?:Driver/library version mismatch|Unknown Error)'
      - 'NVIDIA-SMI has failed because it couldn.t communicate'
    cause: gpu_fault
    rank: root
    fix: The node's GPU driver does not work. Submit it again with --exclude for that node, and report the node to the site.
  - pattern: '[Dd]river/library version mismatch|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH'
    cause: gpu_fault
    weight: none
    rank: root
    fix: The node's GPU driver does not work. Submit it again with --exclude for that node, and report the node to the site.
  - pattern: '(?:ibv_\w+ failed|NET/OFI ).*Cannot allocate memory'
    cause: network
    weight: none
    rank: root
    fix: The interconnect could not lock memory. Set 'ulimit -l unlimited' in the script, or ask the site to raise that limit.
  - pattern:
      - 'Call to ibv_\w+ failed'
    cause: network
    weight: none
    rank: root
    fix: The interconnect could not be set up. Check NCCL_IB_HCA. If it fails only on this node, exclude the node and report it to the site.
  - pattern:
      - '(?:CUDA|HIP)(?: runtime)? error: (?:unspecified launch failure|unknown error)'
      - 'CUDA unknown error|CUDA_ERROR_UNKNOWN|CUDA_ERROR_LAUNCH_FAILED|Cuda failure (?:\d+ )?.unknown error'
      - 'ERROR_DEVICE_LOST|ErrorDeviceLost|NVMLError_Unknown'
    cause: gpu_fault
    blame: unknown
    weight: none
    rank: root
    fix: This is often the GPU or its driver, and sometimes a faulty kernel. Submit it again on another node. If it fails there too, run it with CUDA_LAUNCH_BLOCKING=1.
  - pattern: 'busy or unavailable|CUDA_ERROR_DEVICE_UNAVAILABLE'
    cause: no_gpu
    weight: none
    rank: root
    fix: Another process holds the GPU. Submit it again, and exclude the node if it recurs.
  - pattern:
      - 'driver on your system is too old|CUDA driver version is insufficient'
      - 'no kernel image is available|unsupported toolchain|unsupported display driver / cuda driver'
    cause: no_gpu
    blame: user
    weight: none
    rank: root
    fix: The environment's CUDA build does not fit this GPU or its driver. Install one that does, or ask for another GPU type.
  - pattern:
      - 'jaxlib is not installed\. Falling back to cpu|No GPU/TPU found, falling back to'
      - '^(?:D|(?:Training )?JAX d)evices: \[CpuDevice'
    cause: no_gpu
    weight: fatal
    rank: root
  - pattern:
      - 'CUDA-capable device|ROCm-capable device|No (?:CUDA|HIP) GPUs are available|Found no NVIDIA driver'
      - 'CUDA driver initial|Unable to load (?:cu[A-Z]|NCCL)|initialize backend .(?:cuda|rocm|tpu).'
      - 'CUDA_ERROR_NO_DEVICE|invalid device ordinal|device < num_gpus|not compiled with CUDA|only supported with GPUs, no GPUs found'
      - 'Error.*(?:Falling back to cpu|[Dd]evices: \[CpuDevice)'
    cause: no_gpu
    weight: none
    rank: root
  - pattern:
      - '(?:ip|address): (?P<node>[\w.:-]*\w).{0,120} has been marked dead because'
      - 'has been marked dead because'
      - 'The actor is dead because its node has died'
      - 'srun: error: Task launch for \S+ failed on node (?P<node>[\w.-]+): (?:Communication|Socket|Zero Bytes|Connection|Unspecified|Slurmd could not)'
    cause: node_failure
    rank: root
  - pattern: 'NodeDiedError|LocalRayletDiedError|lost due to node failure|node (?:was terminated|has died|it was running on (?:was dead|crashed))'
    cause: node_failure
    weight: none
    rank: root
  - pattern: '(?:ORTE|PRTE) has lost communication with a remote daemon'
    cause: node_failure
    weight: none
    rank: root
  - pattern: 'OFI poll failed|UCX +ERROR .*(?:unreachable|Endpoint timeout|Input/output error|[Tt]ransport retry)'
    cause: network
    weight: none
    rank: root
    fix: The interconnect failed, unless a rank on another node died first. Submit it again. If it recurs on the same node, exclude the node and report it to the site.
  - pattern: 'Stale (?:NFS )?file handle'
    cause: filesystem
    rank: root
  - pattern:
      - '[Ii]nput/[Oo]utput [Ee]rror|\[Errno 5\] |\[Errno 112\] Host is down: |Remote I/O error|[Ss]tale (?:NFS )?file handle'
      - 'Cannot send after transport endpoint shutdown|Structure needs cleaning'
      - '\[Errno 107\] Transport endpoint is not connected: |/\S*: Transport endpoint is not connected'
      - '\[Errno 70\] Communication error on send|No locks available|disk I/O error'
    cause: filesystem
    weight: none
    rank: root
  - pattern: 'Read-only file system'
    cause: filesystem
    blame: unknown
    weight: none
    rank: plain
    fix: Write to a folder that compute nodes and the container may write to. If this one used to work, report it to the site.
