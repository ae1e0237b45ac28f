# For a scrape job named pitcrew, as in prometheus.yaml.
groups:
  - name: pitcrew
    rules:
      - alert: PitcrewStopped
        expr: up{job="pitcrew"} == 0 or absent(up{job="pitcrew"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pitcrew does not answer, so nothing is scaled, upgraded or repaired.
      - alert: PitcrewRestarting
        expr: changes(pitcrew_start_time_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Pitcrew keeps restarting. See its log.
      - alert: PitcrewBlind
        expr: pitcrew_observation_failing == 1 and on (cluster) pitcrew_cluster_state{state="Running"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pitcrew cannot see {{ $labels.source }}. Run `pitcrew doctor {{ $labels.cluster }}`.
      - alert: PitcrewOnlyWatches
        expr: pitcrew_only_watched == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: All work waits, after a restore. Run `pitcrew cluster recover {{ $labels.cluster }}`.
      - alert: PitcrewBreakerOpen
        expr: pitcrew_breaker_open == 1
        labels: {severity: critical}
        annotations:
          summary: Too many faults have stopped repairs. See `pitcrew repair status {{ $labels.cluster }}`.
      - alert: PitcrewClusterFailed
        expr: pitcrew_cluster_state{state="Failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: The cluster could not be built. See `pitcrew status {{ $labels.cluster }}`.
      - alert: PitcrewNodesHeld
        expr: pitcrew_held_nodes > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Nodes are held closed for a person. See `pitcrew status {{ $labels.cluster }}`.
      - alert: PitcrewUpgradeWaits
        expr: pitcrew_upgrade_needs_person == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: An upgrade waits for a person. See `pitcrew upgrade status {{ $labels.cluster }}`.
      - alert: PitcrewManyNodesOut
        expr: sum by (cluster, pool) (pitcrew_nodes{state=~"down|drained"}) / sum by (cluster, pool) (pitcrew_nodes) > 0.3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 30% of pool {{ $labels.pool }} is down or drained.
