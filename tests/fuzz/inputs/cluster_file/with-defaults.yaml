name: lab
scheduler: {size: Standard_D4s_v5}
pools:
  - &pool {name: hpc, size: Standard_HB120rs_v3, max_nodes: 4, cloud_init_file: first.sh}
  - {<<: *pool, name: more}
slurm: {extra: "MaxJobCount=9"}
azure: {location: westus2, cloud: public, subscription: 0a1b2c3d-0000-1111-2222-333344445555,
        metadata_url: "http://127.0.0.1:8080", auth: {method: azure-cli}}
image: p:o:s:1.0.0
admin: {key_files: [user1.pub]}
slurm: {extra: "MaxJobCount=8\nMaxArraySize=5"}
