"""Made-up secrets of each shape, and texts that hold them."""

import base64

from hypothesis import strategies as st

from rlconsole.redaction.redactor import Redactor

BODY, HEX, SHORT = "Zq7" * 12, "3f9a" * 10, "Xk3" + "vPq8Lm2w"
HF = "hf_" + BODY
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
PEM = "\n".join([BEGIN, *[BODY] * 20, END])
KEYS = [
    ("pem_private_key", PEM),
    ("pem_private_key", f"{BEGIN}\n{BODY}\n{BODY}"),
    ("jwt", "eyJ" + f"{BODY}.{BODY}.{BODY}"),
    ("aws_access_key", "AKIA" + "Q7" * 8),
    ("openai_key", "sk-" + "proj-" + BODY),
    ("anthropic_key", "sk-" + "ant-api03-" + BODY),
    ("huggingface_token", HF),
    ("github_token", "ghp_" + BODY),
    ("github_token", "github_pat_" + BODY),
    ("supabase_key", "sb_secret_" + BODY),
    ("daytona_key", "dtn_" + BODY),
    ("wandb_key", "wandb_v1_" + BODY),
]
IN_CONTEXT = [
    ("wandb_key", "WANDB_API_KEY={}", HEX),
    ("wandb_key", "wandb login --relogin {}", HEX),
    ("huggingface_token", "export HF_TOKEN={}", HF),
    ("url_password", "postgresql://me:{}@db.example:5432/x", "p@ss,w0rd"),
    ("url_password", "redis://:{}@cache", SHORT),
    ("bearer_token", "Authorization: Bearer {}", BODY),
    ("basic_credentials", "Authorization: Basic {}", base64.b64encode(f"trainer:{BODY}".encode()).decode()),
    ("basic_credentials", '{{"authorization": "Basic {}"}}', base64.b64encode(f"api:{BODY}".encode()).decode()),
    ("named_secret", 'export DAYTONA_API_KEY_OVERRIDE="{}"', HEX),
    ("named_secret", 'KEY="${{DAYTONA_API_KEY:-{}}}"', HEX),
    ("named_secret", '{{"pinggy_token": "{}", "a": 1}}', SHORT),
    ("named_secret", "{{'pinggy_token': '{}'}}", "oQxVb" + "nTrLeK"),
    ("named_secret", "Namespace(pinggy_token='{}', n=1)", SHORT),
    ("named_secret", "  pinggy_token: {}", SHORT),
    ("named_secret", "+terminal.pinggy_token={} trainer.epochs=2", SHORT),
    ("named_secret", "run --api-key {} --fast", SHORT),
    ("named_secret", "['--pinggy_token', '{}']", SHORT),
    ("named_secret", "api_key:  # the judge's\r\n\n  {}\nlr: 1", SHORT),
    ("named_secret", "api_key: >-\n  {}", SHORT),
    ("named_secret", '{{"api_key":\n  "{}",\n', SHORT),
    ("named_secret", "- --api-key\n- {}\n", SHORT),
    ("named_secret", '[\n  "--api-key",\n  "{}"\n]', SHORT),
    ("named_secret", "serve --api-key \\\n  {} --fast", SHORT),
    ("named_secret", 'os.environ["SUPABASE_SERVICE_ROLE_KEY"] = "{}"', BODY),
    ("named_secret", "aws_secret_access_key = {}", "/" + BODY + "a+b"),
    ("named_secret", "PGPASSWORD={} psql", "sword" + "fish"),
    ("named_secret", '"password": "{}"', "correct horse, battery"),
    ("named_secret", "\x1b[33mapi_key\x1b[0m=\x1b[35m{}\x1b[0m", HEX),
]
ORDINARY = [
    "Authorization: Basic YOURCREDENTIALS, or basic authentication",
    f"task-{HEX[:24]} commit {HEX} sha256:{HEX}",
    "id=123e4567-e89b-12d3-a456-426614174000",
    "max_tokens=4096 tokenizer=Qwen/Qwen2.5-7B token_budget=budget32k_v2",
    "token = next_token1(x)",
    "if not token:\n    counter12 += 1\nsecret:\n  provider1: vault\npassword:\nhostname1",
    "f(token=next_token1, api_key=args.api_key, password=password)",
    "api_key: Optional[str] = None, passphrase: BytesOrStr",
    'HF_TOKEN=$HF_TOKEN API_KEY="${API_KEY:?missing}" postgres://me:${PASSWORD}@db',
    "HF_TOKEN_PATH=cache/token1 SECRET_NAME=prod2024db",
    '{"eos_token": "<|im_end|>", "password": 12345678, "loss_token": 1.2345e-05, "token": "function"}',
    "'HF_TOKEN': '********', 'api_key': 'your-key-123'",
    'getpass("Password: ", stream="stderr1")',
    "sk-learn-compatible-estimator hf_hub_download eyJhbGciOiJIUzI1NiJ9",
    f"if line == '{BEGIN}':",
    "http://host:8000/a@b ssh://git@host:22/x",
]


def copied(folder, data, redactor=None):
    (folder / "in").write_bytes(data)
    (redactor or Redactor()).copy(folder / "in", folder / "out", "in")
    return (folder / "out").read_bytes()


ESCAPES = [
    "\x1b[01;31m\x1b[K",
    "\x1b[m\x1b[K",
    "\x1b[38:2::255:0:0m",
    "\x1b(B\x1b[m",
    "\x1b[m\x0f",
    "\x1b[?25l",
    "\x1b[2 q",
    "\x1b7",
    "\x1b]0;a title\x07",
    "\x1b]8;;file:///a\x1b\\",
]
RAY = "\x1b[36m(skyrl_entrypoint pid=41, ip=10.0.0.2)\x1b[0m "
KEY_LINE = (BODY * 2)[:64]


def coloured(text, insertions):
    for place, escape in sorted(((place % len(text), escape) for place, escape in insertions), reverse=True):
        text = text[:place] + escape + text[place:]
    return text


INSERTIONS = st.lists(st.tuples(st.integers(0, 999), st.sampled_from(ESCAPES)), min_size=1, max_size=4)

KEY = [BEGIN, *[KEY_LINE] * 50, "Zq7Zq7==", END]
HIDDEN = "<redacted:pem_private_key>"
LOG = "\n".join(["before", *KEY, "api_key:", f"  {SHORT}", "after", ""])
