name: lab
azure: {location: West US 2, cloud: public, subscription: 0a1b2c3d-0000-1111-2222-333344445555,
        metadata_url: "http://127.0.0.1:8080", auth: {method: azure-cli}}
tags: {cost centre: 007, empty: "", answer: no}
image: p:o:s:1.0.0
os_disk_gb: 64 GB
cloud_init: |
  #cloud-config
  packages: [git]
mounts:
  - {path: /apps/tools, address: nfs.test, export: /tools, options: "hard,vers=3"}
  - {path: /apps}
projects: [{name: site, version: 1.10}]
config: {app.port: 27000, app.motd: " two\nlines"}
admin: {name: ops, keys: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f user1}
users: [{name: user.one, uid: 2000, sudo: yes, keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f user1]}, {name: user2}]
network:
  address_space: 10.1.0.0/16
  peers: /subscriptions/0a1b2c3d-0000-1111-2222-333344445555/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/hub
  login_from: [192.0.2.1, 198.51.100.0/24]
scheduler:
  size: standard_d4s_v5
  data_disk: /subscriptions/0a1b2c3d-0000-1111-2222-333344445555/resourceGroups/g/providers/Microsoft.Compute/disks/kept
login: {size: Standard_D2s_v5, min_nodes: 2, max_nodes: 3}
pools:
  - name: hpc
    size: Standard_HB120rs_v3
    max_nodes: 3
    idle_time: 01:30:00
    retired: lab-hpc-2
    keep_alive: ["lab-hpc-[1,4]"]
  - name: Cheap_1
    size: Standard_F2s_v2
    nodes: 2
    spot: true
    max_price: 0.10
    image: p:o:s:2.0.0
    cloud_init: "#!/bin/sh"
    mounts: [{path: /apps/tools, type: lustre, address: 10.0.2.4}]
    projects: [{folder: own, spec: execute}]
    config: {app.port: 1}
slurm:
  version: 22.10
  repository: https://repo.test/slurm stable main
  database: {host: db.test, user: slurm, password_file: db.secret}
  partitions:
    - {name: debug, nodes: "lab-hpc-[1-2]"}
    - {name: long, pools: [hpc], options: [MaxTime=8:00:00], default: true}
  extra: |
    MaxJobCount=9
    SuspendExcNodes=lab-hpc-1
    Licenses=matlab-x:4
