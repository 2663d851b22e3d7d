# Example alert rules for the metrics of `treetop watch --metrics-port N`.
groups:
  - name: treetop
    rules:
      - alert: ResponseCutOff
        expr: increase(treetop_alerts_total{kind="truncated"}[10m]) > 0
        annotations:
          summary: "A model response on {{ $labels.instance }} was cut off at its cap"
      - alert: AgentSpendHigh
        expr: sum by (instance) (rate(treetop_cost_usd_total[15m])) * 3600 > 50
        for: 5m
        annotations:
          summary: "Agents on {{ $labels.instance }} spend over $50 an hour"
      - alert: QuotaNearlyUsed
        expr: treetop_quota_used_ratio >= 0.9
        annotations:
          summary: "The {{ $labels.name }} quota of {{ $labels.provider }} is nearly used"
      - alert: SessionNeedsUser
        expr: sum by (instance) (treetop_sessions_needing_user) > 0
        for: 10m
        annotations:
          summary: "A session on {{ $labels.instance }} waits for a permission or an answer"
