name: demo
azure:
  endpoints:
    resource_manager: HTTPS://arm.test:8443/
    login: https://login.test/adfs
    audience: https://audience.test/
  ca_file: ./ca.pem
  subscription: 0A1B2C3D-0000-1111-2222-333344445555
  resource_group: demo
  metadata_url: http://127.0.0.1:8080/
  auth: {method: client-secret, tenant: example.org, client_id: 0a1b2c3d-0000-1111-2222-333344445555,
         secret_file: secrets/client}
  limits: {list_interval: 1s, read_interval: 2s, write_interval: 0, poll_interval: 40ms,
           request_timeout: 5s}
ssh: {user: user1, key_file: id, port: 2222, jump_host: "user2@[fd00::1]:22", fan_out: 4}
scheduler: {host: 10.0.0.4, slurm_bin: /opt/slurm/bin/, take_over_reasons: ["NHC: *"]}
pools:
  - {name: hpc, partition: no, scale_sets: [a, b], image: 2.10, max_unavailable: 3}
  - name: gpu
    scale_sets:
      - /SUBSCRIPTIONS/0a1b2c3d-0000-1111-2222-333344445555/resourcegroups/Other/providers/microsoft.compute/virtualmachinescalesets/a/
    image: publisher:offer:sku:latest
    cost_per_hour: 27.20
checks:
  services: [munge, getty@tty1.service]
  mounts: [/shared/, /]
  dns: nfs.example.org
  users: [user1, user2@example.org]
  ignore_boot_errors: ["*ACPI*"]
  kernels: {2.10: 6.8.*}
  commands:
    - name: fabric
      run: |
        ibstat |
        	grep “Active”
    - {name: disk-speed, run: "true", timeout: 2m, deep: true}
  probe_job: hostname
  pair_job: srun hostname
  probe_options: [--account=ops, --exclusive]
  gpu: {count: 0, driver: "550.*", kernel_log: /var/log/kern.log,
        xids: ["Xid  79 Hardware\treboot", sxid 20034 hardware watch]}
  infiniband: {ports: 8, rate: 400 Gb/s, link_layer: infiniband}
  nhc: {conf: /etc/nhc/nhc.conf, program: /usr/sbin/nhc}
  nccl: {program: all_reduce_perf, min_bandwidth: 450GB/s, min_bandwidth_across: 300}
  container: {image: "docker://registry.test#cuda:12", run: nvidia-smi -L}
  mpi: {program: /shared/ring, options: --ntasks-per-node=2}
repair: {mode: auto, check_every: 1m, check_gap: 2s, events_every: 0, report: yes,
         replace: On, max_requeues: 0, requeue_hung_jobs: true, breaker: 5, memory: 2h,
         lemon_users: 4}
notify:
  - {name: ops, format: teams, url_file: secrets/ops.url}
  - {name: ml, format: slack, url_file: /etc/ml.url, severity: critical, jobs: all,
     partitions: gpu, groups: [ml, domain users], group_for: 0, max_per_hour: 7}
hooks: {directory: /shared/hooks/}
long_jobs: {requeue: true, notice: 3h, signal: sigterm, grace: 1m}
console_url: https://console.test/pitcrew/
timing: {slurm_poll: 1s, idle_poll: 2s, guest_poll: 3s, closure_settle: 4s,
         outcome_grace: 5s, cloud_timeout: 6s, boot_timeout: 7s, check_timeout: 8s,
         probe_timeout: 9s, blind_timeout: 10s, service_time: 11s}
