package cloud

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

func TestVerifyToken(t *testing.T) {
	e, err := Listen("127.0.0.1:0", func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	user := e.NewUser(Account, "admin")

	type claim struct {
		host, query, cluster, accessKey, secretKey string
		age                                        time.Duration
	}
	for _, tc := range []struct {
		name string
		edit func(*claim)
		want string
	}{
		{"valid", func(*claim) {}, ""},
		{"older than X-Amz-Expires", func(c *claim) { c.age = 14 * time.Minute }, ""},
		{"expired", func(c *claim) { c.age = 16 * time.Minute }, "expired"},
		{"another cluster", func(c *claim) { c.cluster = "other" }, "does not match"},
		{"no cluster", func(c *claim) { c.cluster = "" }, "not signed"},
		{"wrong secret", func(c *claim) { c.secretKey = "wrong" }, "does not match"},
		{"unknown key", func(c *claim) { c.accessKey = "AKIAUNKNOWN" }, "unknown access key"},
		{"custom endpoint", func(c *claim) { c.host = "localhost" }, "not a URL of STS"},
		{"no expiry", func(c *claim) { c.query = "" }, "X-Amz-Expires"},
		{"extra parameter", func(c *claim) { c.query += "&x-id=1" }, "unexpected"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := claim{"sts.us-east-1.amazonaws.com", "&X-Amz-Expires=60", "lab", user.AccessKey, user.SecretKey, 0}
			tc.edit(&c)
			// The request is signed, never sent.
			r, err := http.NewRequest(http.MethodGet, "https://"+c.host+"/?Action=GetCallerIdentity&Version=2011-06-15"+c.query, nil)
			if err != nil {
				t.Fatal(err)
			}
			if c.cluster != "" {
				r.Header.Set("x-k8s-aws-id", c.cluster)
			}
			keys := aws.Credentials{AccessKeyID: c.accessKey, SecretAccessKey: c.secretKey}
			url, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, r, hash(nil), "sts", Region, time.Now().Add(-c.age))
			if err != nil {
				t.Fatal(err)
			}
			got, err := e.VerifyToken(TokenPrefix+base64.RawURLEncoding.EncodeToString([]byte(url)), "lab", 15*time.Minute)
			if tc.want == "" && (err != nil || got != user) {
				t.Errorf("got %q, %v; want %q", got.ARN, err, user.ARN)
			}
			if tc.want != "" && (err == nil || !strings.Contains(err.Error(), tc.want)) {
				t.Errorf("got error %v, want %q", err, tc.want)
			}
		})
	}
}
