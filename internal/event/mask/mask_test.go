package mask_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/statusfold/statusfold/internal/event/mask"
	"github.com/statusfold/statusfold/internal/event/mask/masktest"
)

func TestCredentialsOfEveryShapeAreMasked(t *testing.T) {
	for seed := range uint64(100) {
		for _, c := range masktest.Credentials(seed) {
			inJSON, _ := json.Marshal(map[string]string{"level": "error", "msg": "cannot start: " + c.Text})
			for _, text := range []string{c.Text, "cannot start: " + c.Text + " (retrying)", "refused (" + c.Text + "), so", string(inJSON), strconv.Quote(string(inJSON))} {
				if masked := mask.Text(text); c.In(masked) {
					t.Errorf("%s: %s", c.Shape, masked)
				}
			}
		}
	}
}

func TestOnlyTheCredentialGoes(t *testing.T) {
	for _, c := range []string{
		`dial postgres://shop:«p@ss»@db:5432/shop: connection refused`,
		`{"error":"connection refused","password":"«a \"b\" c»","host":"db"}`,
		`"{\"password\":\"«plum»\",\"port\":5432}": json: cannot unmarshal`,
		`Get "https://h/?token=«abc»&page=2": EOF`,
		`parse "https://hooks.slack.example.com/«services/T0/B0/q8lw2zxvn5rb7tkyc3hd9mfp»\n": invalid control character`,
		"password: «correct horse battery»\nhost: db",
		`settings: user: shop password: «letmein» host: db`,
		`login with password: «letmein»`,
		`map[Authorization:[«Bearer abc»] Accept:[*/*]]`,
		`{User:shop Password:«letmein» Host:db}`,
		`password = «letmein»`,
		`tool --secret «letmein» --port 80`,
		`tool --secret «correct-horse-battery» --key=«my_signing.phrase2»`,
		`tool --secret=«my-super-secret»`,
		`tool --key «0f3a9c1e77b24d5a8c6e»`,
		`tool --secret «3f2b8c1e-77b2-4d5a-8c6e-0a1b2c3d4e5f»`,
		`:password => "«letmein»"`,
		`PASSWORD=«12345»`,
		`password:«12345»`,
		`invalid api key: «abc123def»`,
		"- name: DB_PASSWORD\n  value: «letmein»",
		"\x1b[32mpassword\x1b[0m=«letmein» host=db",
		`next=https%3A%2F%2Fapp%3A«let%21mein»%40db%2F`,
		`{"url":"amqp:\/\/app:«letmein»@mq:5672"}`,
		`{&quot;password&quot;:&quot;«letmein»&quot;}`,
		`environ([('DB_PASSWORD', '«letmein»'), ('HOME', '/root')])`,
		`[{'name': 'DB_PASSWORD', 'value': '«letmein»'}]`,
		`<add key="ApiKey" value="«letmein»" />`,
		"<name>fs.s3a.secret.key</name>\n<value>«letmein»</value>",
		`Command '['tool', '--password', '«letmein»']' returned 1`,
		`Command '['redis-cli', '-h', 'cache', '-a', '«letmein»', 'ping']' returned 1`,
		`+ sshpass -p «letmein» ssh -p 2222 host`,
		`+ /usr/bin/mongodump --uri mongodb://db:27017 -u root -p '«letmein»'`,
		`+ docker login -u ci -p «letmein» registry.example.com`,
		`+ sqlcmd -S db -U sa -P «letmein» -Q 'select 1'`,
		`+ ldapsearch -x -D cn=admin -w «letmein»`,
		`+ mc alias set s3 http://minio:9000 admin «letmein»`,
		`+ rabbitmqctl add_user app «letmein»`,
		`+ htpasswd -nb app «letmein» > auth`,
		`+ htpasswd -bc auth app «letmein»`,
		`+ keytool -list -storepass «letmein7» -v`,
		`+ aws configure set aws_secret_access_key «letmein7»`,
		`Incorrect API key provided: «abc123def»`,
		`admin:$apr1$«Zk3salt$q9f86d081884c7d659a2fe»`,
		`Post "https://hc-ping.com/«58dc2c8e-9243-48f1-9134-9f94ad1c128a»": EOF`,
		"requirepass «letmein»\nmaxmemory 1gb",
		"[OUTPUT]\n    HTTP_Passwd «letmein»\n    Port 9200",
		`proxy_set_header X-Api-Key "«letmein7»";`,
		"machine git.example.com\n  login ci\n  password «letmein»",
		`db:5432:shop:app:«letmein»`,
		`stats auth admin:«letmein»`,
		"db:\n  password: |\n    «let\n    mein»\n  host: db",
		"api_keys:\n  - «one\n  - two»\nhost: db",
		`nats://«letmein»@nats:4222`,
		`proxy bob:«letmein»@proxy.example.com:3128 refused`,
		`etcdctl --user root:«letmein» get a`,
		`skopeo copy --src-creds «bob:letmein» a b`,
		`echo "«letmein»" | docker login --password-stdin registry.example.com`,
		`smbclient //h/s -U bob%«letmein»`,
		`mysql -uroot -p«letmein» shop`,
		`["mysqladmin", "-p«letmein»", "ping"]`,
		`ALTER USER app IDENTIFIED WITH mysql_native_password BY '«letmein»'`,
		`Config { password: Some("«let mein»"), port: 1 }`,
		`[{password,<<"«letmein»">>}]`,
		`Map(password -> «letmein»)`,
		`DB_PASSWORD is set to «letmein»`,
		`{"value":"«letmein»","name":"DB_PASSWORD"}`,
		`env:[{DB_PASSWORD «letmein7» nil}]`,
		`map[stringData:map[«url:letmein»]]`,
		`auth=(«'admin', 'letmein'»)`,
		"{\"password\":\n  \"«letmein»\"}",
		`<db:apiKey type="plain">«letmein»</db:apiKey>`,
		"password = \"\"\"«\nletmein»\"\"\"",
		`rbd map --id admin --key=«AQBletmein==» failed`,
		`Password for user bob: «letmein7»`,
		`Server=db;PWD=«letmein»`,
		"«abcd\nefgh==\n-----END PRIVATE KEY-----»\nexiting",
	} {
		text := strings.NewReplacer("«", "", "»", "").Replace(c)
		if got := mask.Replace(text, func(credential string) string { return "«" + credential + "»" }); got != c {
			t.Errorf("got  %s\nwant %s", got, c)
		}
	}
}

func TestUsefulTextStays(t *testing.T) {
	for _, text := range []string{
		`MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found`,
		`couldn't find key password in Secret shop/db`,
		`failed to authorize: failed to fetch anonymous token: unexpected status: 403 Forbidden`,
		`failed to fetch oauth token: Post "https://auth.example.com/token": dial tcp: i/o timeout`,
		`pull access denied, may require authorization: server message: insufficient_scope: authorization failed`,
		`FATAL: password authentication failed for user "shop"`,
		`exceeded quota: q, requested: secrets=1, used: count/secrets=10, limited: secrets=10`,
		`cannot read secret: shop/db-credentials`,
		`secretName: web-tls, passwordFile=/etc/db/password, TOKEN_TTL=5m, automountServiceAccountToken: false`,
		`spec.password: Required value`,
		`could not get token: AADSTS700016: Application not found`,
		`Unexpected token: '}'`,
		`not authorized to perform: secretsmanager:GetSecretValue on resource`,
		`DB_PASSWORD: unbound variable`,
		`PWD=/srv/app OLDPWD=/`,
		`DB_PASSWORD missing`,
		`API_TOKEN environment variable is not set`,
		`missing ('DB_PASSWORD', 'DB_USER')`,
		`installed vault-token v1.2.3`,
		"starting mongod\n+ mkdir -p data1",
		`key DB_PASSWORD shop/db-1 missing`,
		`invalid_token error_description="expired"`,
		`mysql primary-pod is not ready`,
		`app:1.2@sha256:12ab34cd`,
		"auth:\n  \"type\": basic",
		`flag --secret requires a value`,
		`tool --secret db-credentials --key=/etc/TLS/tls.key`,
		`tool --secret shop/db-1 --key account.json`,
		`docker build --secret id=npm,src=.npmrc`,
		`Password for user bob: psql: error: no password supplied`,
		`mongod failed: mkdir -p /data/db`,
		`chown mongo /data && mkdir -p /data/db`,
		`sshpass -f /run/pw ssh -p 2222 host`,
		`mongosh -u root -p $MONGO_PASSWORD`,
		"imagePullSecrets:\n- name: registry\nsecrets:\n- db\n",
		`Get "https://h/v2/token?scope=repository%3Ashop%2Fauth%3Apull&service=registry": 95% done`,
		`KeyError: 'DB_PASSWORD'`,
		`SyntaxError: Unexpected token '<' in JSON`,
		`Bearer authentication is required; the token is malformed`,
		`Back-off pulling image "quay.io/shop/auth:7f3c2aa"`,
		`dial tcp token-service:8080: connection refused`,
		`http://auth:8080/healthz`,
		`datadog-agent:0123456789abcdef0123456789abcdef01234567`,
		`oci://registry:5000/app@sha256:` + strings.Repeat("0a", 32),
		`failed calling webhook "v.example.com": Post "https://cert-manager-webhook.cert-manager.svc:443/validate?timeout=10s"`,
		`node(s) had untolerated taint {key: value}, topologyKey=kubernetes.io/hostname`,
		`requiredDuringSchedulingIgnoredDuringExecution ELBv2TargetGroupBindingIPv6NotReady`,
		`58dc2c8e-9243-48f1-9134-9f94ad1c128a`,
	} {
		if got := mask.Text(text); got != text {
			t.Errorf("got  %s\nfrom %s", got, text)
		}
	}
}

func TestNames(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "password DB_PASSWORD PGPASS api_key routingKey SECRET_KEY_BASE GITHUB_TOKEN ADMIN_PIN DB_PW SENTRY_DSN tls.key",
		false: "secretName secretKeyRef PASSWORD_FILE TOKEN_TTL LOG_LEVEL key topologyKey CACHE_BYPASS SPIN AUTH_ENABLED",
	} {
		for name := range strings.FieldsSeq(names) {
			if mask.IsCredentialName(name) != want {
				t.Errorf("%s is a credential's name: %t", name, !want)
			}
		}
	}
}

func TestAnyTextCanBeMasked(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"password", "data", "value", "Secret", ":", "=", " ", `"`, `\`, "'", "{", "[", "\n", "@", "://", "x1", "é",
		"%3A", "&quot;", `\/`, "\x1b[0m", "|", "- "})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		if got := mask.Replace(text, func(credential string) string { return credential }); got != text {
			t.Fatalf("got %q", got)
		}
	})
}

func BenchmarkText(b *testing.B) {
	for _, text := range []string{"Running", "web-n5f2vhzshq-66r89", "58dc2c8e-9243-48f1-9134-9f94ad1c128a", "registry.example.com/shop/web:1.4",
		"back-off 5m0s restarting failed container=main pod=web-n5f2vhzshq-66r89_shop(58dc2c8e-9243-48f1-9134-9f94ad1c128a)",
		strings.Repeat(`token:"`, 10000), strings.Repeat(`data:{a`, 10000), strings.Repeat(`token=(hidden)`, 5000), strings.Repeat(`token:true,`, 7000)} {
		b.Run(fmt.Sprint(len(text), " bytes"), func(b *testing.B) {
			for b.Loop() {
				mask.Text(text)
			}
		})
	}
}
