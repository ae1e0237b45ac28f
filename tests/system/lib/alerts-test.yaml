# For `promtool test rules`. All is well for ten minutes, and then everything goes wrong.
rule_files: [../../../examples/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="pitcrew"}', values: 1x10 0x80}
      - {series: pitcrew_start_time_seconds, values: 1x10 2+1x80}
      - {series: 'pitcrew_observation_failing{cluster="a",source="slurm"}', values: 0x10 1x80}
      - {series: 'pitcrew_cluster_state{cluster="a",state="Running"}', values: 1x90}
      - {series: 'pitcrew_cluster_state{cluster="b",state="Failed"}', values: 0x10 1x80}
      - {series: 'pitcrew_only_watched{cluster="a"}', values: 0x10 1x80}
      - {series: 'pitcrew_breaker_open{cluster="a"}', values: 0x10 1x80}
      - {series: 'pitcrew_held_nodes{cluster="a"}', values: 0x10 1x80}
      - {series: 'pitcrew_upgrade_needs_person{cluster="a"}', values: 0x10 1x80}
      - {series: 'pitcrew_nodes{cluster="a",pool="hpc",state="busy"}', values: 9x10 6x80}
      - {series: 'pitcrew_nodes{cluster="a",pool="hpc",state="down"}', values: 1x10 4x80}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 10m, exp_samples: []}
      - expr: count(ALERTS{alertname="PitcrewStopped",alertstate="firing"})
        eval_time: 17m
        exp_samples: [{labels: "{}", value: 1}]
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: "{}", value: 9}]
