projects:
  - id: shop
    labels: {cost-center: retail}
    vms:
      - {name: web, disks: [{size_gb: 100}]}
      - {name: search, labels: {cost_center: search}, disks: [{size_gb: 200}]}
    clusters: [{name: main, labels: {cost-center: platform}}]
    disks:
      - {name: archive, size_gb: 500}
      - name: pvc-orders
        size_gb: 50
        labels: {goog-gke-volume: "", goog-k8s-cluster-name: main, goog-k8s-cluster-location: us-central1-a}
    images: [{name: search-golden, disk: search}]
    addresses: [{name: spare}]
  - id: lab
    disks: [{name: scratch, size_gb: 1000}]
