# Gives each DNS policy of dns.yaml a condition of our own, beside the built-in
# ones: True for web, and False for api, naming the record at fault.
apiVersion: statusfold.io/v1alpha1
kind: StatusRollup
metadata:
  name: records-published
spec:
  parent: {apiVersion: kuadrant.io/v1, kind: DNSPolicy}
  children:
    - name: records
      apiVersion: kuadrant.io/v1alpha1
      kind: DNSRecord
      join: {owner: true}
  conditions:
    - type: RecordsPublished
      status: 'size(records) > 0 && records.all(r, r.current() && r.condition("Ready") == "True")'
      reason: 'size(records) == 0 ? "NoRecords" : "Checked"'
      message: >-
        records.map(r, r.spec.rootHost + (r.condition("Ready") == "True" ? " is" : " is not") + " published").join(", ")
