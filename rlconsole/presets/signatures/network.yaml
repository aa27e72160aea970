signatures:
  - pattern: 'EADDRINUSE|[Aa]ddress already in use|Failed to bind to address'
    cause: network
    weight: none
    rank: root
    fix: Another process on the node has the port. Submit it again, or take a port of the job's own, such as MASTER_PORT=$((20000 + SLURM_JOB_ID % 20000)).
  - pattern: 'Duplicate GPU detected'
    cause: config_error
    weight: none
    rank: root
    fix: Two ranks chose the same GPU. Start one rank for each GPU, and check the job's GPU request and CUDA_VISIBLE_DEVICES.
  - pattern: 'no socket interface found|Unable to find address for: '
    cause: network
    blame: user
    weight: none
    rank: root
    fix: Set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to an interface that the nodes have, such as ib0.
  - pattern:
      - 'Run initialization has timed out|wandb\.\S*CommError.*(?:timed out|[Nn]etwork|communicating)'
      - 'Error communicating with wandb process|waiting for wandb service to start'
    cause: network
    blame: unknown
    weight: none
    rank: plain
    fix: The node could not reach W&B. Set WANDB_MODE=offline and sync later, or load the site's proxy. If it is only slow, raise WANDB_INIT_TIMEOUT.
  - pattern:
      - 'couldn.t connect to .https://|LocalEntryNotFoundError|Couldn.t reach .{1,200} on the Hub'
      - '(?:ConnectionPool\(host=.|(?:429|50[0234]) (?:Client|Server) Error.{0,80}//)[\w.-]*(?:huggingface|hf)\.co'
    cause: network
    blame: unknown
    weight: none
    rank: plain
    fix: The node could not get a file from the Hub. Download it on a login node and set HF_HUB_OFFLINE=1, or load the site's proxy.
  - pattern: 'Ray cluster did not reach desired resources'
    cause: network
    blame: unknown
    weight: final
    rank: plain
    fix: Ray did not start, which often passes. Submit it again.
  - pattern: 'Failed to connect to GCS|Unable to connect to GCS|node timed out during startup|Timed out waiting for file .*/ray|Could not find any running Ray'
    cause: network
    blame: unknown
    weight: none
    rank: plain
    fix: Ray did not start, which often passes. Submit it again.
  - pattern:
      - 'Rendezvous(?:Connection|Timeout)Error|client socket has (?:timed out|failed to connect)'
      - 'Timed out after \d+ seconds waiting for clients|connectFullMesh failed|(?:Error|error): Socket Timeout|retrieving ncclUniqueId'
      - 'DEADLINE_EXCEEDED.*(?:[Cc]oordination|RegisterTask|Barrier timed out)|JAX distributed service detected fatal'
    cause: network
    blame: unknown
    weight: none
    rank: echo
    fix: The ranks did not all meet. Check MASTER_ADDR, MASTER_PORT and the number of nodes, and whether one of them never started.
  - pattern:
      - 'Network is unreachable|No route to host|Temporary failure in name resolution|Name or service not known'
      - 'Max retries exceeded with url|ConnectionRefusedError|APIConnectionError|ClientConnectorError|Cannot connect to host'
      - '(?:httpx|httpcore|requests\.exceptions)\.(?:Connect(?:ion)?Error|ConnectTimeout|ReadTimeout|ProxyError)'
      - '50[234] Server Error|urlopen error|ServerDisconnectedError|APITimeoutError|StatusCode\.UNAVAILABLE'
      - 'Could not resolve host|Could not connect to the endpoint|\[Errno 110\] Connection timed out$|Failed to (?:fetch|download): .http'
      - '(?:^|\.)ConnectionError: .*(?:refused|reached|[Cc]onnect)'
    cause: network
    blame: unknown
    weight: none
    rank: plain
    fix: A service could not be reached. Check that it is up, and that compute nodes may reach it. Many have no way to the internet but a proxy.
  - pattern: 'srun: error: .*(?:Socket timed out on send/recv|Unable to contact slurm controller)'
    cause: network
    rank: plain
    fix: Slurm's controller did not answer. Submit it again.
  - pattern:
      - 'NET/IB ?: .*(?:Got completion|Got async (?:error )?event|fatal event)|IBV_WC_\w+_ERR'
      - 'Transport retry count exceeded|NET/OFI .*(?:completed with error|Unable to)'
      - 'socket(?:Start|Poll)Connect\w*:.*(?:failed|returned|exceeded)'
    cause: network
    weight: none
    rank: echo
    fix: The interconnect failed, unless a rank on another node died first. Submit it again. If it recurs on the same node, exclude the node and report it to the site.
  - pattern: 'collective operation timeout'
    cause: nccl_timeout
    weight: fatal
    rank: echo
  - pattern: 'Termination timeout for .* exceeded'
    cause: nccl_timeout
    weight: none
    rank: root
  - pattern: 'NCCL operations have failed'
    cause: nccl_timeout
    weight: fatal
    rank: vague
  - pattern: 'NCCL.{0,60}tim(?:ed )?out|watchdog got stuck|Timed out waiting \d+ms for (?:send|recv) operation'
    cause: nccl_timeout
    weight: none
    rank: echo
  - pattern: 'remote process exited or there was a network error|ncclRemoteError|Connection closed by remote peer'
    cause: network
    weight: none
    rank: vague
    fix: The interconnect failed, unless a rank on another node died first. Submit it again. If it recurs on the same node, exclude the node and report it to the site.
  - pattern: 'Connection (?:reset|closed) by peer|DistNetworkError|DistStoreError|ncclSystemError'
    cause: network
    blame: unknown
    weight: none
    rank: vague
    fix: A connection broke, often because the process at its other end died. Look at the other ranks, and submit it again if none has an error.
  - pattern: '^nccl\w+Error: |NCCL [Ee]rror'
    cause: exception
    blame: unknown
    weight: none
    rank: vague
    fix: NCCL does not say why. Run it again with NCCL_DEBUG=WARN, and it will.
