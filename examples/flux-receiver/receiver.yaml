# Flux and Holdfast share a key, with which Holdfast signs each call:
#
#   key=$(openssl rand -hex 32)
#   kubectl -n flux-system create secret generic holdfast --from-literal=token="$key"
#   kubectl apply -f receiver.yaml
#   kubectl -n flux-system wait --for=condition=Ready receiver/holdfast
#   hook=$(kubectl -n flux-system get receiver holdfast -o jsonpath='{.status.webhookPath}')
#   kubectl -n holdfast-system create secret generic flux-receiver --from-literal=hmacKey="$key" \
#     --from-literal=url="http://webhook-receiver.flux-system.svc$hook"
apiVersion: notification.toolkit.fluxcd.io/v1
kind: Receiver
metadata: {name: holdfast, namespace: flux-system}
spec:
  type: generic-hmac
  secretRef: {name: holdfast}
  resources:
  - {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, name: shop}
