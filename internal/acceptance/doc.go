// Package acceptance holds the tests that run the provider under real Terraform
// and OpenTofu against the lab. It has no code of its own.
//
// The tests are in one package so that they share one build of the provider and
// one limit on the number of labs. A lab takes seconds to start, so the cases
// that can share one are steps or subtests of one test.
package acceptance
