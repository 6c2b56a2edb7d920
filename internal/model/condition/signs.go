package condition

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// sign is one thing that a status says of an object's readiness.
type sign struct {
	state state
	why   string
}

// strongest returns the first of the signs that count most.
func strongest(signs ...sign) (result sign) {
	for _, s := range signs {
		if s.state > result.state {
			result = s
		}
	}
	return result
}

var (
	// stateNames end the name of a member that holds a state, and flagNames are those of a flag.
	stateNames = vocabulary("phase state status health result")
	flagNames  = vocabulary("ready healthy available readytouse success succeeded pass passed synced provisioned reconciled")
	// errorNames end the name of a member that holds an error, if the name speaks of a failure.
	errorNames = vocabulary("error errors err failure message msg reason description")
	// taskWords end the name of a kind that runs to completion.
	taskWords = vocabulary("job run backup restore snapshot workflow migration")
)

const outdated = "its controller has not seen the latest change"

// customObject is an object of a kind that Kubernetes itself does not define.
type customObject struct {
	*unstructured.Unstructured
	definition Definition
	fields     []field
}

// readSigns judges a custom object. Any sign against it outweighs those in its favour, and with none at all the state is unknown.
func readSigns(object *unstructured.Unstructured, definition Definition) sign {
	o := customObject{object, definition, fieldsOf(field{value: object.Object["status"]})}
	generation := o.generationSign()
	switch {
	case o.GetDeletionTimestamp() != nil:
		return sign{waiting, "it is being deleted"}
	case len(o.fields) == 0 && (definition.NoStatus || statusIsOptional(o.GroupVersionKind().GroupKind())):
		return sign{state: ready}
	case len(o.fields) == 0:
		return sign{waiting, "it has no status yet, so no controller has taken it up; the expression true would ask only that it exists"}
	case generation.state == waiting:
		return generation
	}
	conditions, summarized := o.conditionSign()
	result := strongest(conditions, o.stateSign(summarized), o.flagSign(summarized), o.countSign(summarized))
	result = strongest(result, o.errorSign(result.state == ready))
	if result.state != unknown {
		return result
	}
	if loose := o.looseSign(); loose.state != unknown {
		return loose
	}
	if generation.state == ready && !slices.ContainsFunc(o.fields, o.isMainState) {
		return generation
	}
	return sign{unknown, "its status has no sign of readiness that can be read, only " + o.describeFields()}
}

func (o customObject) topLevel(name string) field {
	if i := slices.IndexFunc(o.fields, func(f field) bool { return f.path == name }); i >= 0 {
		return o.fields[i]
	}
	return field{}
}

func (o customObject) generationSign() sign {
	observed, ok := o.topLevel("observedGeneration").number()
	switch {
	case !ok:
		return sign{}
	case observed < o.GetGeneration():
		return sign{waiting, outdated}
	}
	return sign{state: ready}
}

// isMainState reports whether a member is the state of the object as a whole.
func (o customObject) isMainState(f field) bool {
	return f.path == o.definition.Field || f.depth == 1 && stateNames.Has(strings.ToLower(f.name))
}

// stateSign reads phases and states. summarized is set if a condition says that the object as a whole is ready.
func (o customObject) stateSign(summarized bool) sign {
	var main, parts, past sign
	var unread bool
	for _, f := range o.fields {
		text, ok := f.text()
		if !ok || f.inList || !o.isMainState(f) && !stateNames.Has(lastWord(f.name)) {
			continue
		}
		s := sign{o.stateOfValue(text), fmt.Sprintf("its %s is %s", f.path, text)}
		if message := cmp.Or(o.topLevel("message").message(), o.topLevel("reason").message()); message != "" {
			s.why += ": " + message
		}
		if o.isMainState(f) {
			main, unread = strongest(main, s), unread || s.state == unknown
		} else if wordsOf(f.name)[0] == "last" {
			past = strongest(past, s)
		} else {
			parts = strongest(parts, s)
		}
	}
	if !summarized && main.state != ready {
		parts = strongest(parts, past)
	}
	switch {
	case unread && main.state == unknown && parts.state == ready:
		// A part that is well does not speak for a whole whose state we cannot read.
		return sign{}
	case (summarized || main.state == ready) && parts.state == waiting:
		// A part may be off, or busy with upkeep, while the whole is ready.
		return main
	}
	return strongest(main, parts)
}

// looseSign reads a member of any name whose whole value is a state, for a status that has no other sign.
func (o customObject) looseSign() (result sign) {
	for _, f := range o.fields {
		text, _ := f.text()
		if f.depth == 1 && len(wordsOf(text)) <= 2 && capitalized.MatchString(text) {
			result = strongest(result, sign{stateOf(text), fmt.Sprintf("its %s is %s", f.path, text)})
		}
	}
	return result
}

// capitalized is how Kubernetes writes a constant, and never a name.
var capitalized = regexp.MustCompile(`^[A-Z][A-Za-z]+$`)

func (o customObject) stateOfValue(text string) state {
	// Some write a fraction, as kubectl does for pods.
	var have, want int
	if _, err := fmt.Sscanf(text, "%d/%d", &have, &want); err == nil {
		return readyIf(have >= want)
	}
	switch {
	case text == o.definition.ReadyValue:
		return ready
	case strings.EqualFold(text, "running") && (o.definition.Completes || taskWords.Has(lastWord(o.GetKind()))):
		return waiting
	}
	return stateOf(text)
}

func readyIf(holds bool) state {
	if holds {
		return ready
	}
	return waiting
}

// flagSign reads members such as ready and healthy. That of a part, such as databaseReady, can only object.
func (o customObject) flagSign(summarized bool) (result sign) {
	for _, f := range o.fields {
		holds, ok := f.flag()
		if !ok || f.depth > 1 && !o.isMainState(f) {
			continue
		}
		ofWhole := flagNames.Has(strings.ToLower(f.name)) || o.isMainState(f)
		if ofWhole || !holds && !summarized && lastWord(f.name) == "ready" {
			result = strongest(result, sign{readyIf(holds), fmt.Sprintf("its %s is %t", f.path, holds)})
		}
	}
	return result
}

// errorSign reads members such as error and failureMessage. A last error may be long past, and yields to a sign of readiness.
func (o customObject) errorSign(otherwiseReady bool) sign {
	for _, f := range o.fields {
		words := wordsOf(f.name)
		if f.depth > 1 || f.message() == "" || !failureWords.HasAny(words...) || !errorNames.Has(lastWord(f.name)) {
			continue
		}
		if _, isNumber := f.number(); !isNumber && (!otherwiseReady || words[0] != "last") {
			return sign{failed, fmt.Sprintf("its %s is %s", f.path, f.message())}
		}
	}
	return sign{}
}

// describeFields names the members of the status, and gives the value of a state.
func (o customObject) describeFields() string {
	const shown = 12
	var names []string
	for _, f := range o.fields {
		if o.isMainState(f) {
			names = append(names, fmt.Sprintf("%s (%.60s)", f.path, fmt.Sprint(f.value)))
		} else if f.depth == 1 {
			names = append(names, f.path)
		}
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
