package nodes

import (
	"cmp"
	"fmt"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
)

const nodeConfig = "a NodeConfig with the cluster's name, endpoint, CA and service CIDR"

func userDataProblem(p *check.Pass, fault facts.JoinFault) wording.Problem {
	launch := fault.Launch
	userData := "The user data"
	if launch.Template.ID != "" {
		userData += " of " + templateName(launch) + ","
	}
	switch fault.Kind {
	case facts.KubeletLabelRefused:
		return wording.ProblemOf("drop that label, or use another prefix than node-role.kubernetes.io.",
			fmt.Sprintf("The kubelet is given the label %s, and refuses to start with it.", launch.UserData.RefusedLabel))
	case facts.BootstrapScriptMissing:
		return wording.ProblemOf("give the instances "+nodeConfig+".",
			fmt.Sprintf("%s runs bootstrap.sh, which the image %s does not have.", userData, imageName(launch)))
	case facts.JoinsOtherCluster:
		return wording.ProblemOf("give bootstrap.sh the name "+p.EKS().Name+".",
			fmt.Sprintf("%s joins the cluster %s.", userData, launch.UserData.Cluster))
	}
	return noBootstrapProblem(fault)
}

func noBootstrapProblem(fault facts.JoinFault) wording.Problem {
	launch := fault.Launch
	remedy := "user data that bootstraps the node: " + nodeConfig + " on Amazon Linux 2023, or /etc/eks/bootstrap.sh on Amazon Linux 2."
	if launch.Managed {
		remedy += " The EKS module writes it with enable_bootstrap_user_data = true. Or take the image out of the template, " +
			"so that EKS chooses one."
	}
	if fault.Unconfirmed {
		return wording.ProblemOf("see that the template has "+remedy,
			fmt.Sprintf("Not confirmed: %s, could not be read. It names an image, so EKS adds no user data.", templateName(launch)))
	}
	if launch.Template.ID == "" {
		return wording.ProblemOf("start the instances with "+remedy,
			fmt.Sprintf("Nothing in the user data makes an instance of the image %s join.", imageName(launch)))
	}
	evidence := fmt.Sprintf("Nothing in the user data of %s, makes an instance of the image %s join.",
		templateName(launch), imageName(launch))
	if launch.Managed {
		evidence += " EKS adds none where the launch template names the image."
	}
	return wording.ProblemOf("give that launch template "+remedy, evidence)
}

func templateName(launch facts.Launch) string {
	name := launch.Template.ID
	if launch.TemplateName != "" {
		name = fmt.Sprintf("%s (%s)", launch.TemplateName, name)
	}
	return fmt.Sprintf("launch template %s, version %s", name, cmp.Or(launch.Template.Version, "unknown"))
}

func imageName(launch facts.Launch) string {
	if launch.ImageName == "" {
		return cmp.Or(launch.Image, "that it starts")
	}
	return fmt.Sprintf("%s (%s)", launch.Image, launch.ImageName)
}
