signatures:
  - pattern:
      - '/dev/shm.*No space left|shared memory segment.*(?:No space left|Cannot allocate)'
      - 'insufficient shared memory|out of shared memory|unable to (?:write to|allocate shared memory).*(?:</torch_|\(shm\))'
    cause: host_oom
    blame: unknown
    weight: none
    rank: root
    fix: Shared memory (/dev/shm) is full. Give the container the host's /dev/shm, shrink Ray's object store or the data loaders, or set NCCL_SHM_DISABLE=1.
  - pattern: 'ray\.exceptions\.OutOfMemoryError|running low on memory|killed due to memory pressure'
    cause: host_oom
    weight: none
    rank: root
    fix: Ray killed a worker because the node's memory was nearly full. Ask for more with --mem, offload less to the CPU, or run fewer workers on a node.
  - pattern: 'Workers \(tasks / actors\) killed due to memory pressure'
    cause: host_oom
    rank: root
    fix: Ray killed a worker because the node's memory was nearly full. Ask for more with --mem, offload less to the CPU, or run fewer workers on a node.
  - pattern:
      - 'No available memory for the cache blocks'
      - 'KV cache is needed, which is larger than the available|larger than the maximum number of tokens that can be stored in KV'
    cause: gpu_oom
    weight: none
    rank: root
    fix: The model leaves vLLM too little room for its cache. Raise gpu_memory_utilization, lower max_model_len, or spread the model over more GPUs.
  - pattern: 'Free memory on device .*less than desired GPU memory utilization'
    cause: gpu_oom
    weight: none
    rank: root
    fix: Something else holds part of the GPU. Lower gpu_memory_utilization, offload the trainer's weights, or look for a process that was left on the node.
  - pattern: 'out of memory at \S*cumem_allocator'
    cause: gpu_oom
    weight: none
    rank: root
    fix: vLLM could not take its memory back after it slept. Lower gpu_memory_utilization, or offload the trainer's weights and optimizer.
  - pattern: 'out of memory occurred when warming up sampler'
    cause: gpu_oom
    weight: none
    rank: root
    fix: Lower vLLM's max_num_seqs or gpu_memory_utilization.
  - pattern: 'Not enough memory\. Please try to increase --mem-fraction-static'
    cause: gpu_oom
    weight: none
    rank: root
    fix: The model leaves SGLang too little room for its cache. Raise mem_fraction_static, or spread the model over more GPUs.
  - pattern: '(?:Prefill|Decode) out of memory'
    cause: gpu_oom
    weight: none
    rank: root
    fix: SGLang's cache is full. Lower max_running_requests or chunked_prefill_size.
  - pattern:
      - 'oom[-_]kill|: Out Of Memory|^MemoryError|\.MemoryError: |^memory allocation of \d+ bytes failed|_ArrayMemoryError|ArrowMemoryError|ObjectStoreFullError'
      - 'Job \d+ exceeded (?:virtual )?memory limit|Exceeded (?:job|step) memory limit'
      - 'Cannot allocate memory|can.t allocate memory|std::bad_alloc|DefaultCPUAllocator: not enough memory'
      - 'DataLoader worker \(pid \d+\) is killed by signal: Killed'
    cause: host_oom
    weight: none
    rank: root
  - pattern: '(?:CUDA|HIP|XPU|NPU|MPS backend|MUSA|MLU)(?: [Ee]rror(?: \d+)?:)? out of memory'
    cause: gpu_oom
    rank: root
  - pattern:
      - 'OutOfMemoryError|(?:CUDA|HIP)_ERROR_OUT_OF_MEMORY|(?:cuda|hip)Error(?:MemoryAllocation|OutOfMemory)'
      - 'RESOURCE_EXHAUSTED: .*(?:[Mm]emory|[Aa]llocat|OOM|hbm|HBM)|(?:Xla|Jax)RuntimeError: RESOURCE_EXHAUSTED'
      - 'ResourceExhaustedError|Ran out of memory in memory space'
      - '_STATUS_ALLOC_FAILED|Failed to allocate \d+ bytes on device|Failed to CUDA (?:c|m)alloc'
      - '(?:Cuda failure|CUDA [Ee]rror|CUDA runtime error|CUresult error|\[CUDA\]|\[HIP\]).{0,40}out of memory'
      - 'HSA_STATUS_ERROR_OUT_OF_RESOURCES|ERROR_OUT_OF_DEVICE_MEMORY|ErrorOutOfDeviceMemory|Out of GPU memory'
      - 'PxgCudaDeviceMemoryAllocator fail(?:ed)? to allocate|PT_DEVMEM Allocation failed'
      - '(?:UR_RESULT|PI)_ERROR_OUT_OF_RESOURCES|NRT_RESOURCE'
    cause: gpu_oom
    weight: none
    rank: root
  - pattern:
      - 'Disk quota exceeded'
      - 'No space left on device'
    cause: disk_quota
    rank: root
  - pattern: 'disk quota exceeded|no space left on device|StorageFull|QuotaExceeded|OutOfDiskError|database or disk is full|\[Errno 27\] File too large|\[Errno (?:28|122)\] '
    cause: disk_quota
    weight: none
    rank: root
  - pattern:
      - 'PytorchStreamWriter failed writing|inline_container\.cc.*unexpected pos \d+ vs \d+'
      - 'OSError: \d+ requested and \d+ written|basic_ios::clear: iostream error|Error while serializing: (?:I/O error|IoError)'
    cause: disk_quota
    weight: none
    rank: root
    fix: A checkpoint could not be written, which nearly always means a full disk or quota. Free space, delete the partial checkpoint, and resume from the one before it.
