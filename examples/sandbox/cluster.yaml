# A cluster for `pitcrew-sandbox up --empty`, whose defaults.yaml says how to reach the cloud.
name: lab
image: pitcrew:sandbox:hpc:1.0.0

# Nobody has the private halves of these two keys. README.md here shows how to add your own.
admin:
  keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAICuXiglQVnNxKdqYbfkCThPqS0SyQ66OBV954eD7VVJz admin]
users:
  - name: user1
    keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHOEVxRFBVzkzlFGmhKn/l+QsCuLZ/slIRYwSb8/52E3 user1]

cloud_init: |
  #cloud-config
  write_files:
    - path: /etc/site
      content: |
        the physics lab
projects:
  - folder: tools

scheduler:
  size: Standard_D2s_v5
login:
  size: Standard_D2s_v5
slurm:
  accounting: local

pools:
  - name: hpc
    kind: hpc
    size: Standard_HB120rs_v3
    max_nodes: 4
    idle_time: 15s
  - name: htc
    kind: htc
    size: Standard_F2s_v2
    max_nodes: 8
    idle_time: 15s
    spot: true
  - name: gpu
    kind: gpu
    size: Standard_NC24ads_A100_v4
    max_nodes: 2
    idle_time: 15s
