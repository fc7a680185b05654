# Lets Holdfast read the kubeconfigs that Cluster API keeps beside its Clusters.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: holdfast-kubeconfigs, namespace: shop}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: holdfast-kubeconfigs, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: holdfast-kubeconfigs}
subjects:
- {kind: ServiceAccount, name: holdfast-controller, namespace: holdfast-system}
