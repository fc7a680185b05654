# The benchmark's rule, for OPA as an admission webhook. OPA answers a POST to / with system.main.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": input.request.uid, "allowed": true} if {
	input.request.object.spec.replicas <= 10
} else := {"uid": input.request.uid, "allowed": false, "status": {"code": 403, "message": "too many replicas"}}
