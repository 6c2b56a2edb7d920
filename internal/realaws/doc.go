// Package realaws tests the provider against an existing EKS cluster. With the
// build tag realaws, that is the cluster which the environment names. Without it,
// the same test runs against the lab.
package realaws
