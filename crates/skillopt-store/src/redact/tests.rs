//! Keys are put together at run time, so that no scanner takes this file for a leak.

use serde_json::json;

use super::*;

/// `len` characters that look random, and are the same on every run.
fn noise(alphabet: &str, len: usize) -> String {
    let mut state = len as u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()])
    };
    (0..len).map(|_| next()).collect()
}

fn random(len: usize) -> String {
    noise(&('a'..='z').chain('A'..='Z').chain('0'..='9').collect::<String>(), len)
}

fn hex(len: usize) -> String {
    noise("0123456789abcdef", len)
}

fn uuid() -> String {
    [hex(8), hex(4), hex(4), hex(4), hex(12)].join("-")
}

fn clean(text: &str) -> String {
    Redactor::default().text(text).into_owned()
}

/// Each line of `templates`, with `secret` in place of `§`, loses just that: as it is, and as a
/// string in JSON.
#[track_caller]
fn assert_removed(redactor: &Redactor, secret: &str, templates: &str) {
    let mut wrong = Vec::new();
    for template in templates.lines().map(|line| line.trim().replace('¶', "\n")) {
        let [text, expected] = [secret, MARK].map(|value| template.replace('§', value));
        let in_json = [&text, &expected].map(|text| json!({ "text": text }).to_string());
        for [text, expected] in [[text, expected], in_json] {
            let found = redactor.text(&text);
            if found != expected || redactor.text(&found) != found {
                wrong.push(format!("{text}  =>  {found}"));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[track_caller]
fn removed(secret: &str, templates: &str) {
    assert_removed(&Redactor::default(), secret, templates);
}

#[test]
fn keys_of_known_shapes_go_wherever_they_stand() {
    let prefixed = "sk-:48 sk-proj-:120 sk-ant-api03-:95 ghp_:36 github_pat_:82 glpat-:20 \
        xoxb-1234-:24 AIza:35 ya29.:60 sk_live_:24 whsec_:32 hf_:34 npm_:36 pypi-:90 LTAI:20 \
        AKID:32 gsk_:52 xai-:80 tvly-dev-:32";
    let mut keys: Vec<_> = prefixed
        .split_whitespace()
        .filter_map(|shape| shape.split_once(':'))
        .map(|(prefix, len)| prefix.to_owned() + &random(len.parse().unwrap()))
        .collect();
    keys.extend([
        format!("AKIA{}", random(16).to_uppercase()),
        format!("sk-{}", hex(32)),
        format!("eyJ{}.eyJ{}.{}", random(30), random(900), random(43)),
        format!("{}:AA{}", noise("123456789", 10), random(33)),
        format!("M{}.{}.{}", random(25), random(6), random(38)),
    ]);
    for key in keys {
        removed(&key, "§\nUse §.\n用这个§试试\none¶§¶two\n(`§`)\nx%20§\nKEY=\"§\"");
        removed(&key, "\u{1b}[32m§\u{1b}[0m");
        assert_eq!(secrets(&format!("a {key} b")), [key]);
    }
}

#[test]
fn webhooks_keep_their_address() {
    removed(&format!("T01/B02/{}", random(24)), "https://hooks.slack.com/services/§");
    removed(&format!("1234/{}", random(68)), "https://discord.com/api/webhooks/§");
    removed(&hex(64), "https://oapi.dingtalk.com/robot/send?access_token=§");
    removed(
        &uuid(),
        "发到https://open.feishu.cn/open-apis/bot/v2/hook/§吧
        https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=§",
    );
}

#[test]
fn passwords_go_in_every_syntax() {
    let templates = r#"DB_PASSWORD=§
        export PGPASSWORD='§' && psql
        db:¶  password: §¶  port: 5432
        {"user":"ada","password":"§"}
        password = "§"
        [client]¶password = §
        const ADMIN_PASSWORD: &str = "§";
        connect(user="ada", passwd='§')
        os.environ["SMTP_PASS"] = "§"
        'password' => '§',
        <password>§</password>
        Server=db;Password=§;User Id=ada
        - name: DB_PASSWORD¶  value: §
        password: |¶  §
        **Password:** `§`
        tool --password § --verbose
        tool --db-password=§
        ["tool", "--password", "§"]
        curl -s -u ada:§ https://example.com
        curl -X POST \¶  --user "ada:§"
        mysql -u root -p§ shop
        sshpass -p § ssh -p 2222 host
        redis-cli -h db -a § ping
        docker login -u ada -p §
        postgres://ada:§@db:5432/shop
        redis://:§@db
        root:§@tcp(db:3306)/shop
        My password is §.
        the password is "§", thanks
        我的密码是§，别告诉别人
        密码：§
        wifi密码是§吧
        The password is §
        CREATE USER ada IDENTIFIED BY '§';
        ALTER USER ada WITH PASSWORD '§';
        get(url, auth=("ada", "§"))
        HTTPBasicAuth('ada', '§')
        数据库密碼為 §。
        密码是“§”"#;
    for password in ["tulip42", "swordfish", "Tr0ub4dor&3", "p@ss/w0rd#1", "839201"] {
        removed(password, templates);
    }
}

#[test]
fn odd_looking_passwords_go_on_weaker_hints() {
    removed(
        "Tulip42!x",
        r#"log in with password § please
        The password for the staging database is § I think
        I changed the password to §
        账号ada密码§登录一下
        把密码改成§吧
        password是§
        Password:¶§
        密码是：¶§
        | password | § |
        machine example.com login ada password §
        user.setPassword("§");
        define('DB_PASSWORD', '§');
        "password": "§"#,
    );
    removed("correct horse battery", "passphrase = \"§\"\nmy password is '§'");
    removed("4821", "my PIN is §");
    removed("８３９２０１", "密码是§。");
    for password in ["blue_sky_tulip", "s3cr3t_tulip", "Blue.Sky9", "abc~DEF.ghi_123"] {
        removed(password, "password: §\npassword=§\nDB_PASSWORD=§");
    }
    assert_eq!(clean(r#"{"password":"a\"b1","n":1}"#), r#"{"password":"[redacted]","n":1}"#);
}

#[test]
fn named_keys_go_even_if_they_look_like_hashes() {
    let templates = r#"aws_secret_access_key = §
        AMAP_KEY=§
        GITHUB_TOKEN_2=§
        {"appSecret": "§"}
        token: §
        curl -H "X-Api-Key: §" example.com
        Authorization: Bearer §
        {"Authorization": "§"}
        use Bearer § for it
        Cookie: lang=en; sid=§; other=§
        Set-Cookie: sid=§; Path=/account; HttpOnly
        //registry.example.com/:_authToken=§
        https://example.com/a?x=1&token=§&y=2
        [file](https://example.com/a?sv=1&sig=§)
        https://example.com/a?X-Amz-Signature=§#top
        my API key is §, thanks
        密钥是§请保存
        here is my key: §
        我的token是§"#;
    for key in [random(40), hex(32), uuid(), format!("{}/{}+=", random(20), random(17))] {
        removed(&key, templates);
    }
    removed(&random(40), "https://§@example.com/a.git\n{\"key\": \"§\"}");
    let id = format!("AKIA{}", random(16).to_uppercase());
    assert_eq!(clean(&format!("ada,{id},{},x", random(40))), "ada,[redacted],[redacted],x");
    removed("abc~DEF.ghi_123-jkl", "client_secret=§");
    removed("supersecretvalue", "secret: §");
    removed(&random(3000), "token=§ x\n\"token\": \"§\"");
    removed("YWRhOnR1bGlwNDI=", "Authorization: Basic §\nsend Basic § along");
}

#[test]
fn private_keys_go_whole_or_cut_off() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    let body = [random(64), random(63), random(62), random(9)].join("\n");
    let headers = format!("Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{}\n", hex(32));
    for key in [
        format!("{begin}\n{body}\n{end}"),
        format!("{begin}\n{headers}\n{body}\n{end}"),
        format!("{begin}\n{body}\n{end}").replace('\n', "\r\n     7→"),
        format!("{begin} {} {end}", body.replace('\n', " ")),
        format!("{begin}\n{}\n{end}", random(8)),
        format!("{begin}\n{body}"),
        format!("{body}\n{end}"),
    ] {
        let text = format!("It says:\n{key}\n\nWhat now?");
        assert_eq!(clean(&text), "It says:\n[redacted]\n\nWhat now?");
        assert_eq!(clean(&json!(text).to_string()), r#""It says:\n[redacted]\n\nWhat now?""#);
    }
    let code = format!("pem.strip_prefix(\"{begin}\")?.strip_suffix(\"{end}\")");
    assert_eq!(clean(&code), code);
}

#[test]
fn unicode_escapes_hide_nothing() {
    removed("tulip42", r"\u5bc6\u7801\u662f§\u3002");
    removed(&format!("sk-{}", random(40)), r"\u7528§\u5427");
    removed(&hex(32), r"https://example.com/?a=1\u0026sig=§\u0026b=2");
}

#[test]
fn ordinary_text_and_code_survive() {
    let text = r##"password = get_password()
        token: String,
        password: Option<String>,
        password: &'a str
        password: SecretStr
        fn check(password: &[u8], colon2_token: node.colon2_token, log_passwd: __u32)
        const VK_MENU: VIRTUAL_KEY = 137u16; const SET_PW: u32 = 1109422304;
        max_tokens=100 token_cost: 2847 "input_tokens": 123456789
        api_key=os.environ["OPENAI_API_KEY"]
        api_key_env = "MY_KEY"
        apiKey: process.env.API_KEY,
        login(user=user, password=password)
        self.password = password
        run(["tool", "--password", password], private_key: "RSAPrivateKey")
        Token: "#d8dee9", 'NSURLCredential', 'NSURLCredentialStorage', user_pass = '%s:%s'
        password = user_input
        password = Settings.DB_PASSWORD
        api_key=default_api_key
        Fail if the password is stale.
        let token = lexer.next_token()?;
        token = "identifier"
        {key1: value1, "key": "value2"} https://example.com/?key=name&page=2
        if password == other1 {
        input("Password: ") + "x"
        url = "?password=" + value + "&a=1"
        ["password", "email"]
        "password": "Forgot password?"
        PASSWORD=${DB_PASSWORD} TOKEN=$TOKEN KEY=$(cat file) secret: ${{ secrets.X }}
        API_KEY=<your-key> API_KEY=your_api_key_here API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx
        Authorization: Bearer <token>
        Authorization: Bearer $TOKEN
        Use a Bearer token or Basic authentication.
        postgres://ada:${PASSWORD}@db http://localhost:3000/@ada ssh://git@example.com/a.git
        PWD=/home/ada/work2 private_key: ~/.ssh/id_ed25519
        tool --password-stdin --token TOKEN --password <value>
        docker run -u 1000:1000 -p 8080:80 app; mkdir -p a1/b2; mysql -u root -p shop
        date -u +%H:%M
        My password is wrong. The password is stored in a vault. My password is expired.
        The password is SHA-256 hashed, and the token is base64-encoded.
        Password: must have 8 characters
        密码是否正确？密码是 bcrypt 加密的。密码长度为8位，密码：至少8位
        --- PASS: TestLogin2 (0.00s)
        sk-learn-is-a-python-library task-1234567890abcdefghij hf_hub_download npm_config_registry
        2026-03-21T09:15:00+08:00 2026-03-21 09:15 v1.22.333 10.200.100.1234 1774084500000
        +2026-03-21 +0.12345678 "id": 13812345678 /tmp/13812345678/a.txt 100 200 3000
        git@example.com:a/b.git icon@2x.png left-pad@1.3.0
        commit § sha256:§ "key": "§" cache_key=§ next_page_token=§ session_id=§"##;
    let everything = Redactor::default().with_emails(true).with_phones(true);
    for id in [hex(40), hex(64), uuid()] {
        assert_removed(&everything, "", &text.replace('§', &id));
    }
    assert!(matches!(everything.text("nothing here"), Cow::Borrowed(_)));
}

#[test]
fn personal_details_go_only_if_asked() {
    let places = "§\nReach me at §.\n请联系§谢谢\na¶§¶b\n(§)\n§ §";
    let email = "ada.l+x@mail.example.org";
    assert_removed(&Redactor::default().with_emails(true), email, places);
    assert_eq!(clean(email), email);
    let phones = Redactor::default().with_phones(true);
    for phone in
        ["+1 415 555 0132", "(415) 555-0132", "415.555.0132", "13800138000", "010-55550132"]
    {
        assert_removed(&phones, phone, places);
        assert_eq!(clean(phone), phone);
    }
    assert_removed(&phones, "4155550132", "Phone: §");
}

#[test]
fn literals_go_and_are_never_shown() {
    let redactor = Redactor::default().with_literal("plain\"words\n").with_literal("none");
    assert_removed(&redactor, "plain\"words", "none of x§x");
    assert!(!format!("{redactor:?}").contains("plain"));
    assert_removed(&Redactor::default().with_literal("redacted"), "redacted", "§");
}

#[test]
fn json_loses_what_is_secret_by_its_place() {
    let document = |secret: &str, pin: Value| {
        json!({
            "password": secret,
            "nested": [{"api_key": secret, "passcode": pin, "token_cost": 2847, "token": "word"}],
            "headers": {"Authorization": format!("Bearer {secret}"), "Cookie": format!("a={secret}")},
            "pairs": [["X-Api-Key", secret], ["password", "email"]],
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "PORT", "value": "5432"}],
            "argv": ["mysql", format!("-p{secret}"), "--password", secret, "--port", 1],
            "arguments": json!({"body": json!({"password": secret}).to_string()}).to_string(),
            "schema": {"password": {"type": "string"}, "secret": null, "has_password": "maybe"},
        })
    };
    let mut value = document("tulip42", 4821.into());
    for _ in 0..2 {
        Redactor::default().json(&mut value);
        assert_eq!(value, document(MARK, MARK.into()));
    }
}

#[test]
fn object_keys_go_without_losing_values() {
    let [a, b] = [40, 41].map(|len| format!("sk-{}", random(len)));
    let mut value = json!({a: 1, "kept": 2, b: 3});
    Redactor::default().json(&mut value);
    assert_eq!(value.to_string(), r#"{"[redacted]":1,"kept":2,"[redacted] 2":3}"#);
}

#[test]
fn any_jumble_is_redacted_once_and_for_all() {
    let key = random(40);
    let pieces: Vec<_> = "password|token|key|Cookie|Authorization|Bearer |密码|是|：|=|:| |\n|\\n|\\|\"|'|\
        “|é|😀|\\u5bc6|\\u|sk-|eyJ|.|@|://|/|?|&|;|-p|-u |mysql |curl |--|<|>|tulip42|13800138000|+|(|\
        a.org|-----BEGIN PRIVATE KEY-----|-----END PRIVATE KEY-----|[redacted]"
        .split('|')
        .chain([key.as_str()])
        .collect();
    let redactor = Redactor::default().with_emails(true).with_phones(true);
    let alphabet: String = (0..pieces.len() as u8).map(char::from).collect();
    for picks in noise(&alphabet, 240_000).as_bytes().chunks(12) {
        let text: String = picks.iter().map(|&pick| pieces[usize::from(pick)]).collect();
        let once = redactor.text(&text);
        assert_eq!(redactor.text(&once), once, "{text:?}");
    }
}

#[test]
fn a_working_folder_a_verb_and_a_drive_are_no_secrets() {
    for text in [
        r#"Join-Path $PWD "gomodcache""#,
        r#"prompt --pwd "/home/ada/src" and Pwd: "C:\Users\ada2""#,
        "All files pass `markdownlint-cli2`",
        r"wslpath -u 'C:\Users\ada\t.zsh'",
    ] {
        assert_eq!(Redactor::default().text(text), text);
    }
    assert_eq!(Redactor::default().text(r#"$pwd = "tulip42!";"#), r#"$pwd = "[redacted]";"#);
}
