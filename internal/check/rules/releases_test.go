package rules_test

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

var (
	cartRelease    = model.Release("shop", "cart")
	forCartRelease = check.Selection{Releases: []model.Ref{cartRelease}}
)

func helmListName(group, resource string) string {
	return input.HelmRequest{GroupVersion: schema.GroupVersion{Group: group}, Resource: input.APIResource{Name: resource}}.Name()
}

func helmList(group, resource string, set input.HelmSet) change {
	return saved(input.HelmObjects, helmListName(group, resource), input.Known(set))
}

func helmListFails(group, resource string) change {
	failure := input.Source{State: input.Failed, Detail: "list " + resource + ": 429"}
	return saved(input.HelmObjects, helmListName(group, resource), input.Fact[input.HelmSet]{Source: failure})
}

// cartIn has Helm's lists show the Deployment of cart in a release.
func cartIn(release model.Ref, ready bool) change {
	object := input.HelmObject{
		Release: release, APIVersion: "apps/v1", Ref: model.QualifiedRef(input.Deployments.GroupKind(), "shop", "cart"),
		Verdict: condition.Verdict{Met: ready},
	}
	if !ready {
		object.Verdict.Unready = []condition.Object{{Namespace: "shop", Name: "cart"}}
	}
	return all(
		serves("apps/v1", "Deployment"), helmList("apps", "deployments", input.HelmSet{Items: []input.HelmObject{object}}),
		helmList("apps", "statefulsets", input.HelmSet{}), helmList("apps", "daemonsets", input.HelmSet{}),
		helmList("batch", "jobs", input.HelmSet{}))
}

func storeInRelease(c *st.Cluster) {
	store := input.HelmObject{
		Release: cartRelease, APIVersion: exampleAPI, Ref: model.Ref{Kind: "Store.example.test", Namespace: "shop", Name: "main"},
		Verdict: condition.Verdict{Met: true},
	}
	all(serves(exampleAPI, "Store"), helmList("example.test", "stores", input.HelmSet{Items: []input.HelmObject{store}}))(c)
}

func brokenNeighbour(c *st.Cluster) { c.Add("Deployment", st.System, "other", 1).Set(cannotPull) }

var releaseScenarios = []scenario{
	{
		name: "a release's image is missing", change: all(cart(cannotPull), cartIn(cartRelease, false)),
		with: forCartRelease, roots: "image_pull_failed", also: "condition_not_met",
	},
	{
		name: "a release's status lags behind a crash", change: all(cart(crashing), cartIn(cartRelease, true)),
		with: forCartRelease, roots: "container_crashing", also: "condition_not_met",
	},
	{
		name: "another release is broken", change: all(cart(), cartIn(cartRelease, true), brokenNeighbour),
		with: forCartRelease, spares: "image_pull_failed",
	},
	{
		name: "another release is broken in the same namespace", with: forCartRelease, spares: "container_crashing",
		change: all(cart(), cartIn(cartRelease, true), func(c *st.Cluster) { c.Add("Deployment", "shop", "other", 1).Set(crashing) }),
	},
	{
		name: "another release is broken in a namespace that was named", change: all(cart(), cartIn(cartRelease, true), brokenNeighbour),
		with: check.Selection{Releases: []model.Ref{cartRelease}, Namespaces: words(st.System)}, roots: "image_pull_failed",
	},
	{
		name: "a release is in another namespace", change: all(cart(), cartIn(model.Release("default", "cart"), true)),
		with: forCartRelease, roots: "condition_not_met", says: words("has the release default/cart"),
	},
	{
		name: "the definition of a release's custom kind cannot be read", with: forCartRelease, status: check.Unknown,
		says: words("could not list the definitions"),
		change: all(cart(), cartIn(cartRelease, true), storeInRelease,
			saved(input.Definitions, "stores.example.test/v1", input.Fact[*condition.Definition]{
				Source: input.Source{State: input.Failed, Detail: "list the definitions: 429"},
			})),
	},
	{
		name: "the list of a release's Services fails", with: forCartRelease, status: check.Unknown, says: words("could not list services"),
		change: all(cart(), cartIn(cartRelease, true), helmListFails("", "services")),
	},
	{
		name: "the list of a custom kind fails beside a release", with: forCartRelease, status: check.Unknown,
		says:   words("could not list stores"),
		change: all(cart(), cartIn(cartRelease, true), serves(exampleAPI, "Store"), helmListFails("example.test", "stores")),
	},
	{
		name: "a custom kind may not be listed beside a release", with: forCartRelease, says: words("may not list stores"),
		change: all(cart(), cartIn(cartRelease, true), serves(exampleAPI, "Store"),
			helmList("example.test", "stores", input.HelmSet{MissingPermission: "list stores"})),
	},
	{name: "a file holds no release", with: forCartRelease, status: check.Unknown, says: words("Helm release shop/cart")},
}
