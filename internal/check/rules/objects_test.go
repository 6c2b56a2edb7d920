package rules_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

var objectScenarios = slices.Concat(recurringWarningScenarios, relatedObjectScenarios, deletionScenarios, waitScenarios)

// anyKind adds objects of one kind and namespace, for input.Objects. Each document is the inside of a YAML mapping.
func anyKind(apiVersion, kind string, documents ...string) change {
	groupVersionKind := schema.FromAPIVersionAndKind(apiVersion, kind)
	var objects []model.Object
	for _, document := range documents {
		data, yamlErr := yaml.YAMLToJSON([]byte("{" + strings.ReplaceAll(document, "\t", " ") + "}"))
		object, _, err := input.DecodeObject(groupVersionKind, data)
		if err = errors.Join(yamlErr, err); err != nil {
			panic(err)
		}
		objects = append(objects, object)
	}
	namespace := objects[0].Ref.Namespace
	request := input.ObjectsRequest{Group: groupVersionKind.Group, Resource: input.ResourceNameOf(kind), Namespace: namespace}
	return all(
		servesKind(apiVersion, kind, namespace != ""),
		saved(input.Objects, input.Objects.For(request).Name(), input.Known(input.NewObjectSet(objects))))
}

// servesKind adds a kind to the API server's discovery.
func servesKind(apiVersion, kind string, namespaced bool) change {
	return func(c *st.Cluster) {
		resource := input.APIResource{Name: input.ResourceNameOf(kind), Kind: kind, Namespaced: namespaced}
		c.API.GroupVersions.Value = append(c.API.GroupVersions.Value, apiVersion)
		c.API.Resources.Set(apiVersion, input.Known(append(c.API.Resources[apiVersion].Value, resource)))
	}
}

func mayNotList(apiVersion, kind, namespace string) change {
	resource := input.ResourceNameOf(kind)
	request := input.ObjectsRequest{Group: schema.FromAPIVersionAndKind(apiVersion, kind).Group, Resource: resource, Namespace: namespace}
	forbidden := input.Known(input.ObjectSet{MissingPermission: "list " + resource})
	return all(servesKind(apiVersion, kind, namespace != ""), saved(input.Objects, input.Objects.For(request).Name(), forbidden))
}

func timeAgo(d time.Duration) string { return fmt.Sprintf("%q", st.Ago(d).Format(time.RFC3339)) }

// warnings records that a warning came count times, between two times in the past.
func warnings(about corev1.ObjectReference, count int32, first, last time.Duration, message string) change {
	return func(c *st.Cluster) {
		event := c.Warn(about.Kind, &metav1.ObjectMeta{Namespace: about.Namespace, Name: about.Name}, last, "ReconcileFailed", message)
		event.InvolvedObject = about
		event.Count = count
		event.FirstTimestamp = st.Ago(first)
	}
}

func keepsWarning(about corev1.ObjectReference, message string) change {
	return warnings(about, 40, time.Hour, time.Minute, message)
}

const (
	fluxAPI     = "kustomize.toolkit.fluxcd.io/v1"
	noSuchHost  = "dial tcp: lookup source-controller.flux-system.svc.cluster.local. on 10.96.0.10:53: no such host"
	badOverlay  = "kustomize build failed: accumulating resources"
	readyStatus = `status: {conditions: [{type: Ready, status: "True"}]}`
)

func kustomizationRef(name string) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: fluxAPI, Kind: "Kustomization", Namespace: st.System, Name: name}
}

func failingStatus(since time.Duration, message string) string {
	const format = `status: {conditions: [{type: Ready, status: "False", reason: BuildFailed, lastTransitionTime: %s, message: %q}]}`
	return fmt.Sprintf(format, timeAgo(since), message)
}

func kustomizations(status string, names ...string) change {
	var documents []string
	for _, name := range names {
		documents = append(documents, "metadata: {namespace: kube-system, uid: one, name: "+name+"}, "+status)
	}
	return anyKind(fluxAPI, "Kustomization", documents...)
}

func otherClusterDomain(c *st.Cluster) { c.EditCorefile("cluster.local", "corp.example") }

// workloadOwner makes an object of any kind the owner of a workload.
func workloadOwner(name, apiVersion, kind, owner string) change {
	return func(c *st.Cluster) {
		c.App(name).OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner, Controller: new(true)}}
	}
}

var (
	appsRef        = kustomizationRef("apps")
	appsFails      = kustomizations(failingStatus(time.Hour, badOverlay), "apps")
	mayNotListApps = mayNotList(fluxAPI, "Kustomization", st.System)
	shopService    = corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: st.System, Name: "shop"}
)

func loadBalancerService(status string) change {
	return anyKind("v1", "Service",
		"metadata: {namespace: kube-system, name: shop}, spec: {type: LoadBalancer, clusterIP: 10.96.0.9}, "+status)
}

var recurringWarningScenarios = []scenario{
	{
		name:   "a Kustomization looks for a Service in another domain",
		change: all(otherClusterDomain, kustomizations(failingStatus(time.Hour, noSuchHost), "apps"), keepsWarning(appsRef, noSuchHost)),
		roots:  "controller_failing", says: words("Kustomization kube-system/apps", "under cluster.local", "domain is corp.example"),
	},
	{
		name: "an object fails in words that no row knows", change: all(appsFails, keepsWarning(appsRef, badOverlay)),
		roots: "controller_failing", says: words(badOverlay, "describe kustomization.kustomize.toolkit.fluxcd.io/apps"),
	},
	{
		name: "two objects fail for one reason",
		change: all(kustomizations(failingStatus(time.Hour, badOverlay), "apps", "infra"),
			keepsWarning(appsRef, badOverlay), keepsWarning(kustomizationRef("infra"), badOverlay)),
		roots: "controller_failing", says: words("kube-system/infra"),
	},
	{
		name:   "an object has only begun to fail",
		change: all(kustomizations(failingStatus(3*time.Minute, badOverlay), "apps"), warnings(appsRef, 6, 3*time.Minute, 0, badOverlay)),
		also:   "controller_failing",
	},
	{
		name: "an object that fails is ignored", change: all(appsFails, keepsWarning(appsRef, badOverlay)),
		with: ignore("controller_failing:kube-system/apps"), also: "controller_failing",
	},
	{
		name: "an object has recovered", change: all(kustomizations(readyStatus, "apps"), keepsWarning(appsRef, noSuchHost)),
		spares: "controller_failing",
	},
	{name: "an object warned once", change: all(appsFails, warnings(appsRef, 1, 0, 0, badOverlay)), spares: "controller_failing"},
	{
		name: "an object's warnings have stopped", change: all(appsFails, warnings(appsRef, 40, time.Hour, 30*time.Minute, badOverlay)),
		spares: "controller_failing",
	},
	{
		name: "the warnings are of an earlier object of the name", spares: "controller_failing",
		change: all(appsFails, keepsWarning(appsRef, badOverlay),
			func(c *st.Cluster) { c.Events.Items[len(c.Events.Items)-1].InvolvedObject.UID = "old" }),
	},
	{
		name: "an object fails outside the scope", change: all(appsFails, keepsWarning(appsRef, badOverlay)), with: inNamespaces("default"),
		spares: "controller_failing",
	},
	{
		name: "an object that warns may not be read", change: all(mayNotListApps, keepsWarning(appsRef, badOverlay)),
		spares: "controller_failing permission_missing",
	},
	{
		name:   "an object that may not be read warns of a known error",
		change: all(otherClusterDomain, mayNotListApps, keepsWarning(appsRef, noSuchHost)),
		also:   "controller_failing", spares: "permission_missing", says: words("domain is corp.example", "list kustomizations"),
	},
	{
		name:   "a Service gets no load balancer",
		change: all(loadBalancerService("status: {loadBalancer: {}}"), keepsWarning(shopService, "could not find any suitable subnets")),
		also:   "controller_failing", says: words("no address", "suitable subnets"),
	},
	{
		name: "a Service has got its load balancer", spares: "controller_failing",
		change: all(loadBalancerService("status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}"), keepsWarning(shopService, "throttled")),
	},
	{
		name:   "an object fails because its workload does",
		change: all(appsFails, keepsWarning(appsRef, badOverlay), web(cannotPull), workloadOwner("web", fluxAPI, "Kustomization", "apps")),
		roots:  "image_pull_failed", also: "controller_failing",
	},
	{
		name:   "an object fails beside a workload that is not its own",
		change: all(appsFails, keepsWarning(appsRef, badOverlay), web(cannotPull)),
		roots:  "image_pull_failed controller_failing",
	},
}

const (
	samplesAPI   = "samples.operator.openshift.io/v1"
	refusedLogin = "Internal error occurred: Get https://registry.redhat.io/v2/rhscl/ruby-25-rhel7/manifests/latest: unauthorized: " +
		"Please login to the Red Hat Registry using your Customer Portal credentials."
	importsFailed = "Samples installed at 4.4.0, with image import failures for these imagestreams: ruby perl"
)

// samplesOperator adds the operator with a Degraded condition that has this message, or with none for "".
func samplesOperator(degraded string) change {
	return func(c *st.Cluster) {
		operator := st.Resource("openshift-samples", is("Available", "True", "", ""))
		if degraded != "" {
			operator.Status.Conditions = append(operator.Status.Conditions, is("Degraded", "True", "FailedImageImports", degraded))
		}
		operator.Status.RelatedObjects = []model.RelatedObject{
			{Group: "samples.operator.openshift.io", Resource: "configs", Name: "cluster"},
			{Group: "image.openshift.io", Resource: "imagestreams", Namespace: "openshift"},
			{Resource: "secrets", Namespace: "openshift", Name: "samples-registry-credentials"},
		}
		c.ClusterOperators.Items = append(c.ClusterOperators.Items, operator)
	}
}

func samplesConfig(condition string) change {
	return anyKind(samplesAPI, "Config", `metadata: {name: cluster}, status: {conditions: [{type: ImportCredentialsExist, status: "True"},
		{type: ConfigurationValid, status: "True"}, {type: RemovePending, status: "False"},
		{type: SamplesExist, status: "True"}, `+condition+"]}")
}

func importErrors(message string) change {
	return samplesConfig(fmt.Sprintf(`{type: ImportImageErrorsExist, status: "True", reason: "ruby perl ", message: %q}`, message))
}

func imageStreams(message string, names ...string) change {
	const format = `metadata: {namespace: openshift, name: %s}, status: {tags: [{tag: "1"},
		{tag: "2", conditions: [{type: ImportSuccess, status: "False", reason: InternalError, message: %q}]}]}`
	var documents []string
	for _, name := range names {
		documents = append(documents, fmt.Sprintf(format, name, message))
	}
	return anyKind("image.openshift.io/v1", "ImageStream", documents...)
}

var relatedObjectScenarios = []scenario{
	{
		name: "the registry refuses the samples operator's login", on: st.OpenShift,
		change: all(samplesOperator(importsFailed), importErrors(refusedLogin), imageStreams(refusedLogin, "perl", "ruby")),
		roots:  "controller_failing", also: "openshift_operator_degraded",
		says: words("openshift-config/pull-secret", "openshift/ruby", importsFailed),
	},
	{
		name: "only the ImageStreams say why the imports fail", on: st.OpenShift,
		change: all(samplesOperator(importsFailed),
			imageStreams("toomanyrequests: You have reached your pull rate limit.", "perl", "ruby")),
		roots: "controller_failing", says: words("tags[1]", "pull rate limit"),
	},
	{
		name: "the operator itself says that the registry refuses the login", on: st.OpenShift,
		change: all(samplesOperator("Samples installation in error: "+refusedLogin), importErrors(refusedLogin)),
		roots:  "openshift_operator_degraded", spares: "controller_failing", says: words("openshift-config/pull-secret"),
	},
	{
		name: "imports fail and the operator is well", on: st.OpenShift, spares: "controller_failing",
		change: all(samplesOperator(""), importErrors(refusedLogin), imageStreams(refusedLogin, "ruby")),
	},
	{
		name: "a related object has a feature turned off", on: st.OpenShift, roots: "openshift_operator_degraded",
		spares: "controller_failing",
		change: all(samplesOperator(importsFailed),
			samplesConfig(`{type: DNSReady, status: "False", reason: NoDNSZones, message: No zones.}`)),
	},
	{
		name: "an object of another group has the related object's kind and name", on: st.OpenShift,
		change: all(samplesOperator(importsFailed),
			anyKind("imageregistry.operator.openshift.io/v1", "Config",
				"metadata: {name: cluster}, "+failingStatus(time.Hour, "no storage"))),
		roots: "openshift_operator_degraded", spares: "controller_failing",
	},
	{
		name: "related objects may not be read", on: st.OpenShift, roots: "openshift_operator_degraded", spares: "permission_missing",
		change: all(samplesOperator(importsFailed), mayNotList(samplesAPI, "Config", "")),
	},
	{
		name: "a related object fails with its operator's workload", on: st.OpenShift, roots: "image_pull_failed",
		also: "controller_failing",
		change: all(samplesOperator(importsFailed), importErrors("the operand is not ready"), func(c *st.Cluster) {
			st.Allocate(c.AddNamespace("openshift-openshift-samples"))
			c.Add("Deployment", "openshift-openshift-samples", "operand", 1).Set(cannotPull)
		}),
	},
	{
		name: "a related Deployment fails outside the operator's namespaces", on: st.OpenShift, roots: "image_pull_failed",
		change: all(samplesOperator(importsFailed), elsewhere("importers", "importer", cannotPull), func(c *st.Cluster) {
			status := &st.Find(c.ClusterOperators, "", "openshift-samples").Status
			importer := model.RelatedObject{Group: "apps", Resource: "deployments", Namespace: "importers", Name: "importer"}
			status.RelatedObjects = append(status.RelatedObjects, importer)
		}),
	},
	{
		name: "a related object fails while the release rolls out", on: st.OpenShift, roots: "controller_failing?",
		change: all(samplesOperator(importsFailed), importErrors(refusedLogin),
			versionIs(is("Progressing", "True", "", "Working towards 4.4"))),
	},
	{
		name: "the degraded operator is ignored", on: st.OpenShift, change: all(samplesOperator(importsFailed), importErrors(refusedLogin)),
		with: ignore("openshift_operator_degraded:openshift-samples"), also: "openshift_operator_degraded",
	},
}

// terminating adds the namespace shop, deleted some time ago, with these conditions true.
func terminating(ago time.Duration, messages map[corev1.NamespaceConditionType]string) change {
	return func(c *st.Cluster) {
		namespace := c.AddNamespace("shop")
		namespace.DeletionTimestamp = new(st.Ago(ago))
		namespace.Status.Phase = corev1.NamespaceTerminating
		for _, kind := range []corev1.NamespaceConditionType{
			corev1.NamespaceDeletionDiscoveryFailure, corev1.NamespaceDeletionGVParsingFailure, corev1.NamespaceDeletionContentFailure,
			corev1.NamespaceContentRemaining, corev1.NamespaceFinalizersRemaining,
		} {
			condition := corev1.NamespaceCondition{Type: kind, Status: corev1.ConditionFalse, Message: "All went well"}
			if message, ok := messages[kind]; ok {
				condition.Status = corev1.ConditionTrue
				condition.Message = message
			}
			namespace.Status.Conditions = append(namespace.Status.Conditions, condition)
		}
	}
}

// hangsOn adds the namespace shop and an Ingress in it that a finalizer holds.
func hangsOn(finalizer string, ago time.Duration) change {
	ingress := fmt.Sprintf("metadata: {namespace: shop, name: front, deletionTimestamp: %s, finalizers: [%s]}", timeAgo(ago), finalizer)
	return all(
		terminating(ago, map[corev1.NamespaceConditionType]string{
			corev1.NamespaceContentRemaining: "Some resources are remaining: ingresses.networking.k8s.io has 1 resource instances",
			corev1.NamespaceFinalizersRemaining: "Some content in the namespace has finalizers remaining: " + finalizer +
				" in 1 resource instances",
		}),
		anyKind("networking.k8s.io/v1", "Ingress", ingress))
}

const ingressFinalizer = "ingress.k8s.aws/resources"

func balancerController(states ...st.State) change {
	return func(c *st.Cluster) {
		c.AddNamespace("ingress")
		c.Add("Deployment", "ingress", "aws-load-balancer-controller", 1).Set(states...)
	}
}

var (
	frontIngress = corev1.ObjectReference{APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Namespace: "shop", Name: "front"}
	shopIsActive = waitedFor("v1", "Namespace", "", "shop")
)

var deletionScenarios = []scenario{
	{
		name: "a namespace hangs on a finalizer whose controller is gone", change: hangsOn(ingressFinalizer, time.Hour),
		with:  inNamespaces("shop"),
		roots: "deletion_blocked", omits: words("All went well"),
		says: words(ingressFinalizer, "Ingress shop/front", "install the AWS Load Balancer Controller again"),
	},
	{
		name: "a namespace hangs on a finalizer whose controller crashes", with: inNamespaces("shop"),
		change: all(hangsOn(ingressFinalizer, time.Hour), balancerController(crashing)), roots: "container_crashing",
		also: "deletion_blocked",
	},
	{
		name: "a namespace hangs on a finalizer whose controller refuses", with: inNamespaces("shop"), roots: "deletion_blocked",
		change: all(hangsOn(ingressFinalizer, time.Hour), balancerController(),
			keepsWarning(frontIngress, "deletion_protection is enabled, cannot delete the ingress")),
		says: words("deletion_protection is enabled", "deletion_protection.enabled=false"), omits: words("again"),
		spares: "controller_failing",
	},
	{
		name: "a namespace waits for a controller that is at work", with: inNamespaces("shop"), roots: "deletion_blocked?",
		change: all(hangsOn(ingressFinalizer, 6*time.Minute), balancerController()),
	},
	{
		name: "a namespace hangs on a finalizer that no row knows", change: hangsOn("example.com/cleanup", time.Hour),
		with:  inNamespaces("shop"),
		roots: "deletion_blocked", says: words("example.com/cleanup"),
	},
	{
		name: "a namespace hangs on an API that is down", with: inNamespaces("shop"), roots: "api_service_unavailable",
		also: "deletion_blocked",
		change: all(leftoverAPIService, terminating(time.Hour, map[corev1.NamespaceConditionType]string{
			corev1.NamespaceDeletionDiscoveryFailure: "Discovery failed for some groups, 1 failing: unable to retrieve the complete " +
				"list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request",
		})),
	},
	{
		name: "a namespace was deleted a moment ago", change: hangsOn(ingressFinalizer, time.Minute), with: inNamespaces("shop"),
		spares: "deletion_blocked",
	},
	{
		name: "a namespace that a pattern matches hangs", change: hangsOn(ingressFinalizer, time.Hour), with: inNamespaces("*"),
		also: "deletion_blocked",
	},
	{
		name: "a namespace hangs outside the scope", change: hangsOn(ingressFinalizer, time.Hour), with: inNamespaces("default"),
		spares: "deletion_blocked",
	},
	{
		name: "wait_for a namespace that hangs", change: all(hangsOn(ingressFinalizer, time.Hour), unreadyObjects(shopIsActive, "shop")),
		with: waitingFor(shopIsActive), roots: "deletion_blocked", also: "condition_not_met",
	},
	{
		name: "an object that warns hangs on its own finalizer", also: "deletion_blocked", spares: "controller_failing",
		change: all(keepsWarning(appsRef, "prune failed"), anyKind(fluxAPI, "Kustomization",
			"metadata: {namespace: kube-system, name: apps, finalizers: [finalizers.fluxcd.io], "+
				"deletionTimestamp: "+timeAgo(time.Hour)+"}")),
		says: words("finalizers.fluxcd.io", "prune failed"),
	},
}
