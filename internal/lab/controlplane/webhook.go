package controlplane

import (
	"encoding/json"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Authenticator is a token webhook: it names the bearer of a token.
type Authenticator func(token string) (authenticationv1.UserInfo, error)

func (a Authenticator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// No error text: the API server would add it to its own verdict on a
	// service account token.
	if user, err := a(review.Spec.Token); err == nil {
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: user}
	}
	reply(w, review)
}

// PodAdmission is an admission webhook for pod creation. It returns a JSON
// patch, if any, or the reason to refuse the pod.
type PodAdmission func(pod *corev1.Pod, caller authenticationv1.UserInfo) (patch []byte, refusal error)

func (admit PodAdmission) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var pod corev1.Pod
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
		http.Error(w, "not an AdmissionReview of a pod", http.StatusBadRequest)
		return
	}
	pod.Namespace = review.Request.Namespace
	patch, refusal := admit(&pod, review.Request.UserInfo)
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == nil}
	if refusal != nil {
		response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: refusal.Error()}
	} else if patch != nil {
		response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	reply(w, admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // The API server reports a cut reply.
}
