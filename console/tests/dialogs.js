// Every operation's dialog, by the state in which it can be opened: what to type in it, and
// something that its dry run must then say. lib.js fails if one is missing here.
const KEY =
  "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHOEVxRFBVzkzlFGmhKn/l+QsCuLZ/slIRYwSb8/52E3 user2";

export const DIALOGS = {
  managed: {
    "Replace the SSH keys": [{ "Public keys": KEY }, /Shut out the key/],
    "Add a login user": [{ "User name": "user2", "Public keys": KEY }, /user2/],
    "Revoke a login user": [{ "User name": "user1" }, /2 running jobs/],
    "Upload a project": [{ Folder: process.env.PROJECT }, /project tools will be added/],
    "Upgrade the login nodes": [{ Image: "2.0.0" }, /login nodes go from .*1\.0\.0 to/],
    "Upgrade the scheduler": [{ Image: "2.0.0" }, /job 2 of user1/],
    "Edit slurm.conf": [{ "Extra lines": (old) => `${old}\nKillWait=45\n` }, /KillWait=45/],
    "Edit prologs and epilogs": [
      { "Epilog, on the scheduler": "#!/bin/sh\ntrue\n" },
      /epilog_slurmctld/,
    ],
    "Scale a pool": [{ "New total": "3" }, /lab-hpc-3 will join/],
    "Restart the login nodes": [{}, /logged in is dropped/],
    "Restart the whole cluster": [{}, /waits for 2 jobs/],
    "Apply a cluster file": [{}, /Nothing would change/],
    Reconfigure: [{}, /Nothing would change/],
    Terminate: [{}, /2 jobs affected/],
    Delete: [{}, /2 jobs affected/],
  },
  // These are also carried out, since each makes the next possible.
  managedInTurn: {
    "Commit to a term": [{ Term: "30d", "Price for the term": "900.50" }, /900\.50/],
    "Change the renewal policy": [{ "At the term’s end": "renew" }, /renew/i],
    "Forfeit the committed plan": [
      { "End a committed plan early, and get nothing back": true },
      /forfeit/i,
    ],
    "Add or replace a partition": [
      { Name: "short", Pools: "hpc", Settings: "MaxTime=10 OverSubscribe=NO" },
      /short/,
    ],
    "Restart all workers": [{}, /waits for 2 jobs/],
    "Call off the restart or upgrade": [{}, /restart/i],
  },
  withPartition: {
    "Remove a partition": [{ Name: "short" }, /short/],
    "Go back to earlier Slurm settings": [{ Version: "1" }, /short/],
  },
  shortage: { "Start nodes again after a shortage": [{}, /hpc/] },

  adopted: {
    "Install Slurm’s hooks": [{}, /EpilogSlurmctld/],
    "Align CycleCloud’s image": [
      { "Then add one node, and revert if that is refused": true },
      /\+ HPCImageName = \S+1\.0\.0/,
    ],
    Release: [{}, /demo/],
  },
  hooked: { "Remove Slurm’s hooks": [{}, /EpilogSlurmctld/] },
  busyNode: {
    "Check now": [{ Nodes: "demo-hpc-1" }, /demo-hpc-1/],
    "Check in depth": [{ Nodes: "demo-hpc-2" }, /demo-hpc-2/],
    "Reboot nodes": [{ Nodes: "demo-hpc-1" }, /user1/],
    "Reimage nodes": [{ Nodes: "demo-hpc-1" }, /user1/],
    "Replace nodes": [{ Nodes: "demo-hpc-1" }, /user1/],
  },
  busyNodeInTurn: {
    "Drain nodes": [{ Nodes: "demo-hpc-1", Reason: "user1's “bad” fan" }, /demo-hpc-1/],
    "Resume nodes": [{ Nodes: "demo-hpc-1" }, /demo-hpc-1/],
  },
  requested: { "Call off a request": [{ Nodes: "demo-hpc-1" }, /demo-hpc-1/] },
  rekeyed: { "Accept a changed host key": [{ Nodes: "demo-hpc-2" }, /SHA256:/] },
  tripped: { "Reset the breaker": [{}, /breaker/i] },
  restored: { "Recover after a restore": [{}, /nothing is seen to differ/] },

  upgrade: {
    "Approve the upgrade": [{}, /models will take the new image/],
    "Pause the upgrade": [{}, /No more nodes will start/],
    "Resume the upgrade": [{}, /will go on/],
    "Cancel the upgrade": [{}, /Upgraded nodes keep the new image/],
    "Roll the upgrade back": [{}, /will be undone/],
  },
};
