// Appended to a Rust program, this answers calls of its functions. See docs/languages.md.
#[allow(warnings, unsafe_code)]
mod steelyard_driver {
    use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
    use std::fmt::{Debug, Display};
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::io::FromRawFd;
    use std::{cell::RefCell, fs::File, hash::Hash, iter::Peekable, panic, process, str::Chars, sync::Mutex};

    enum Json {
        /// A number, or `true`, `false` or `null`, as it is written.
        Word(String),
        Text(String),
        List(Vec<Json>),
        Map(Vec<(Json, Json)>),
    }
    use Json::*;

    /// Requests are well formed and ASCII.
    fn parse(rest: &mut Peekable<Chars>) -> Json {
        while rest.next_if(|c| " ,:".contains(*c)).is_some() {}
        if rest.next_if_eq(&'"').is_some() {
            let mut units = Vec::new();
            while let Some(c) = rest.next().filter(|c| *c != '"') {
                units.push(match (c, if c == '\\' { rest.next() } else { None }) {
                    (_, Some('u')) => u16::from_str_radix(&rest.take(4).collect::<String>(), 16).unwrap(),
                    (_, Some(e)) => "btn_fr".find(e).map_or(e as u16, |place| place as u16 + 8),
                    _ => c as u16,
                });
            }
            return Text(String::from_utf16_lossy(&units));
        }
        let (mut items, mut entries, mut word) = (Vec::new(), Vec::new(), String::new());
        if rest.next_if_eq(&'[').is_some() {
            while rest.next_if_eq(&']').is_none() {
                items.push(parse(rest));
            }
            return List(items);
        }
        if rest.next_if_eq(&'{').is_some() {
            while rest.next_if_eq(&'}').is_none() {
                entries.push((parse(rest), parse(rest)));
            }
            return Map(entries);
        }
        while let Some(c) = rest.next_if(|c| !",]}".contains(*c)) {
            word.push(c);
        }
        Word(word)
    }

    fn quoted(text: &str) -> String {
        let mut out = String::from('"');
        for c in text.chars() {
            match c {
                '"' | '\\' | '\0'..='\x1f' => out += &format!("\\u{:04x}", c as u32),
                _ => out.push(c),
            }
        }
        out + "\""
    }

    trait FromJson: Sized {
        fn from_json(json: &Json) -> Option<Self>;
    }
    trait ToJson {
        fn to_json(&self) -> String;
    }

    fn items<T: FromJson, C: FromIterator<T>>(json: &Json) -> Option<C> {
        let List(items) = json else { return None };
        items.iter().map(T::from_json).collect()
    }

    fn entries<K: FromJson, V: FromJson, C: FromIterator<(K, V)>>(json: &Json) -> Option<C> {
        let Map(entries) = json else { return None };
        let key = |key: &Json| K::from_json(key).or_else(|| K::from_json(&Word(String::from_json(key)?)));
        entries.iter().map(|(name, value)| Some((key(name)?, V::from_json(value)?))).collect()
    }

    fn list<'a, T: ToJson + 'a>(items: impl IntoIterator<Item = &'a T>) -> String {
        format!("[{}]", items.into_iter().map(T::to_json).collect::<Vec<_>>().join(","))
    }

    fn map<'a, K: ToJson + 'a, V: ToJson + 'a>(entries: impl Iterator<Item = (&'a K, &'a V)>) -> String {
        let key = |key: String| if key.starts_with('"') { key } else { quoted(&key) };
        let entries = entries.map(|(name, value)| key(name.to_json()) + ":" + &value.to_json());
        format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
    }

    fn float(text: String) -> String {
        text.replace("inf", "Infinity")
    }

    thread_local! {
        /// For each argument in turn: its JSON, if it was lent to the call and has changed.
        static LENT: RefCell<Vec<Box<dyn Fn() -> Option<String>>>> = RefCell::new(Vec::new());
        /// The places of those that were passed by value, as JSON strings.
        static MOVED: RefCell<Vec<String>> = RefCell::new(Vec::new());
    }

    fn lent<T: ToJson + ?Sized + 'static>(value: Box<T>) -> &'static mut T {
        let (before, place) = (value.to_json(), Box::into_raw(value));
        let after = move || Some(unsafe { (*place).to_json() }).filter(|now| *now != before);
        LENT.with(|all| all.borrow_mut().push(Box::new(after)));
        unsafe { &mut *place }
    }

    fn returned(value: String) -> String {
        with_changes(format!(r#""value":{}"#, value))
    }

    fn with_changes(result: String) -> String {
        let lent = LENT.with(RefCell::take).into_iter().enumerate();
        let changed: Vec<_> = lent.filter_map(|(place, now)| Some(format!(r#""{}":{}"#, place, now()?))).collect();
        let moved = MOVED.with(RefCell::take).join(",");
        format!(r#"{{{},"changed":{{{}}},"moved":[{}]}}"#, result, changed.join(","), moved)
    }

    macro_rules! from_json {
        ($([$($generics:tt)*] $kind:ty, $json:ident => $body:expr;)*) => {
            $(impl<$($generics)*> FromJson for $kind {
                #[inline]
                fn from_json($json: &Json) -> Option<Self> { $body }
            })*
        };
    }
    macro_rules! to_json {
        ($([$($generics:tt)*] $kind:ty, $value:ident => $body:expr;)*) => {
            $(impl<$($generics)*> ToJson for $kind {
                #[inline]
                fn to_json(&self) -> String { let $value = self; $body }
            })*
        };
    }
    macro_rules! words {
        ($($kind:ty)*) => {$(
            from_json! { [] $kind, json => if let Word(word) = json { word.parse().ok() } else { None }; }
            to_json! { [] $kind, value => float(format!("{:?}", value)); }
        )*};
    }
    macro_rules! tuples {
        ($($count:literal: $($kind:ident $place:tt)*;)*) => {$(
            from_json! { [$($kind: FromJson),*] ($($kind,)*), json => match json {
                List(items) if items.len() == $count => Some(($($kind::from_json(&items[$place])?,)*)),
                _ => None,
            }; }
            to_json! { [$($kind: ToJson),*] ($($kind,)*), value =>
                format!("[{}]", [$(value.$place.to_json()),*].join(",")); }
        )*};
    }

    words!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 bool);
    tuples!(1: A 0; 2: A 0 B 1; 3: A 0 B 1 C 2; 4: A 0 B 1 C 2 D 3; 5: A 0 B 1 C 2 D 3 E 4;);
    // What a function borrows is leaked, so that it has any lifetime that inference asks for.
    from_json! {
        [] String, json => if let Text(text) = json { Some(text.clone()) } else { None };
        [] char, json => String::from_json(json)?.parse().ok();
        [] &str, json => Some(Box::leak(String::from_json(json)?.into_boxed_str()));
        [T: FromJson] &T, json => Some(Box::leak(Box::new(T::from_json(json)?)));
        [T: FromJson + ToJson + 'static] &mut T, json => Some(lent(Box::new(T::from_json(json)?)));
        [T: FromJson] &[T], json => Some(Vec::from_json(json)?.leak());
        [T: FromJson + ToJson + 'static] &mut [T], json => Some(lent(Vec::<T>::from_json(json)?.into_boxed_slice()));
        [T: FromJson, const N: usize] [T; N], json => Vec::<T>::from_json(json)?.try_into().ok();
        [T: FromJson] Vec<T>, json => items::<T, _>(json);
        [T: FromJson] VecDeque<T>, json => items::<T, _>(json);
        [T: FromJson + Ord] BTreeSet<T>, json => items::<T, _>(json);
        [T: FromJson + Hash + Eq] HashSet<T>, json => items::<T, _>(json);
        [K: FromJson + Ord, V: FromJson] BTreeMap<K, V>, json => entries::<K, V, _>(json);
        [K: FromJson + Hash + Eq, V: FromJson] HashMap<K, V>, json => entries::<K, V, _>(json);
        [T: FromJson] Option<T>, json => match json {
            Word(word) if word == "null" => Some(None),
            _ => T::from_json(json).map(Some),
        };
    }
    to_json! {
        [] (), value => "null".to_owned();
        [] str, value => quoted(value);
        [] String, value => quoted(value);
        [] std::borrow::Cow<'_, str>, value => quoted(value);
        [] char, value => quoted(&value.to_string());
        [T: ToJson + ?Sized] &T, value => T::to_json(value);
        [T: ToJson + ?Sized] Box<T>, value => T::to_json(value);
        [T: ToJson] Option<T>, value => value.as_ref().map_or("null".to_owned(), T::to_json);
        [T: ToJson] [T], value => list(value);
        [T: ToJson, const N: usize] [T; N], value => list(value);
        [T: ToJson] Vec<T>, value => list(value);
        [T: ToJson] VecDeque<T>, value => list(value);
        [T: ToJson] BTreeSet<T>, value => list(value);
        [T: ToJson + Ord] HashSet<T>, value => list(value.iter().collect::<BTreeSet<_>>());
        [K: ToJson, V: ToJson] BTreeMap<K, V>, value => map(value.iter());
        [K: ToJson, V: ToJson] HashMap<K, V>, value => map(value.iter());
    }

    fn stopped(why: &str, detail: &str) -> String {
        format!(r#"{{"stopped":"{}","detail":{}}}"#, why, quoted(detail))
    }

    fn raised(kind: &str, message: &str, details: &str) -> String {
        let (kind, message) = (quoted(kind), quoted(message));
        with_changes(format!(r#""raised":{{"type":{},"message":{},"details":{{{}}}}}"#, kind, message, details))
    }

    struct WrongArgument(String);

    fn argument<T: FromJson>(given: &[Json], place: usize) -> T {
        LENT.with(|all| all.borrow_mut().resize_with(place, || Box::new(|| None)));
        if !std::any::type_name::<T>().starts_with('&') {
            MOVED.with(|all| all.borrow_mut().push(format!(r#""{}""#, place)));
        }
        given.get(place).and_then(T::from_json).unwrap_or_else(|| {
            let why = format!("argument {} is no {}", place + 1, std::any::type_name::<T>());
            panic::resume_unwind(Box::new(WrongArgument(why)))
        })
    }

    // Method lookup takes the first of these whose bounds hold, counting from the most references.
    struct Seen<'a, T>(&'a T);
    macro_rules! choices {
        ($($choice:ident [$($generics:tt)*] $kind:ty, $method:ident($seen:ident) -> $out:ty => $body:expr;)*) => {$(
            trait $choice { type Out; fn $method(&self) -> Self::Out; }
            impl<'a, $($generics)*> $choice for $kind {
                type Out = $out;
                fn $method(&self) -> $out { let $seen = self.0; $body }
            }
        )*};
    }
    choices! {
        Fallible [T, E] &Seen<'a, Result<T, E>>, split(seen) -> Result<&'a T, &'a E> => seen.as_ref();
        Infallible [T] Seen<'a, T>, split(seen) -> Result<&'a T, &'a ()> => Ok(seen);
        Encoded [T: ToJson] &Seen<'a, T>, encoded(seen) -> String => returned(seen.to_json());
        NotEncoded [T] Seen<'a, T>, encoded(seen) -> String =>
            stopped("value that is not JSON", std::any::type_name::<T>());
        Displayed [T: Display] &&Seen<'a, T>, worded(seen) -> String => seen.to_string();
        Debugged [T: Debug] &Seen<'a, T>, worded(seen) -> String => format!("{:?}", seen);
        NotWorded [T] Seen<'a, T>, worded(seen) -> String => String::new();
    }

    macro_rules! reply {
        ($result:expr) => {
            match (&&Seen(&$result)).split() {
                Ok(value) => (&&Seen(value)).encoded(),
                Err(error) => raised("Err", &(&&&Seen(error)).worded(), ""),
            }
        };
    }
    macro_rules! ended {
        ($result:expr) => {{
            let result = $result;
            if let Err(error) = (&&Seen(&result)).split() {
                return raised("Err", &(&&&Seen(error)).worded(), "");
            }
            let status = process::Termination::report(result);
            let is = |code| format!("{:?}", process::ExitCode::from(code)) == format!("{:?}", status);
            let _ = std::io::stdout().flush();
            process::exit((0..=255u8).find(|code| is(*code)).unwrap_or(1).into())
        }};
    }

    type Call = fn(&[Json]) -> String;

    fn find(name: &str, arity: usize) -> Option<Call> {
        match (name, arity) {
            {calls}
            _ => None,
        }
    }

    fn own_main() -> Option<Call> {
        {main}
        None
    }

    static PLACE: Mutex<String> = Mutex::new(String::new());

    fn attempt(call: Call, given: &[Json]) -> String {
        MOVED.with(RefCell::take);
        panic::catch_unwind(|| call(given)).unwrap_or_else(|payload| {
            if let Some(WrongArgument(why)) = payload.downcast_ref() {
                return stopped("wrong arguments", why);
            }
            let owned = payload.downcast_ref::<String>().map(String::as_str);
            let message = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("");
            raised("panic", message, &PLACE.lock().unwrap())
        })
    }

    #[export_name = "main"]
    extern "C" fn serve() -> i32 {
        let (requests, mut replies) = unsafe { (File::from_raw_fd(3), File::from_raw_fd(4)) };
        let mut send = |reply: String| {
            let _ = std::io::stdout().flush();
            replies.write_all((reply + "\n").as_bytes()).unwrap();
        };
        let lines = BufReader::new(requests).lines();
        let mut requests = lines.map(|line| parse(&mut line.unwrap().chars().peekable()));
        panic::set_hook(Box::new(|panic| {
            let place = |at: &panic::Location| format!(r#""line":"{}","column":"{}""#, at.line(), at.column());
            let own = panic.location().filter(|at| at.file() == file!());
            *PLACE.lock().unwrap() = own.map(place).unwrap_or_default();
        }));
        send("{}".to_owned());
        let missing = || stopped("missing function", "");
        let Some(List(wanted)) = requests.next() else {
            send(own_main().map_or_else(missing, |call| attempt(call, &[])));
            return 1;
        };
        let Some(call) = find(argument(&wanted, 0), argument(&wanted, 1)) else {
            send(missing());
            return 1;
        };
        send("{}".to_owned());
        while let Some(List(given)) = requests.next() {
            send(attempt(call, &given));
        }
        0
    }
}
