//! Python's `+`, `-` and `%`, which also work on dates and on strings.
//!
//! The engine has no operator overloading, so each such operation in a template is rewritten as a
//! call. Nothing moves to another line, so errors still point at the author's.

use std::sync::LazyLock;

use minijinja::{
    Environment, Error, Expression, UndefinedBehavior, Value, context,
    formatting::{self, FormatStyle},
    machinery::{self, Instruction, Token},
};

use super::{
    datetime::DateTime,
    errors::{self, invalid},
    timedelta::TimeDelta,
};

pub fn install(environment: &mut Environment) {
    environment.add_function("__add", |a: Value, b: Value| arithmetic(&a, 1, &b));
    environment.add_function("__sub", |a: Value, b: Value| arithmetic(&a, -1, &b));
    environment.add_function("__mod", |a: Value, b: Value| match a.as_str() {
        Some(pattern) if !b.is_undefined() => {
            let arguments = if b.is_tuple() { b.try_iter()?.collect() } else { vec![b] };
            formatting::format(FormatStyle::Printf, pattern, &arguments).map(Value::from)
        }
        _ => built_in(2, &a, &b),
    });
}

static BUILT_IN: LazyLock<[Expression<'static, 'static>; 3]> = LazyLock::new(|| {
    static PLAIN: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = Environment::empty();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment
    });
    ["a + b", "a - b", "a % b"]
        .map(|sum| PLAIN.compile_expression(sum).expect("a valid expression"))
});

fn arithmetic(a: &Value, sign: i32, b: &Value) -> Result<Value, Error> {
    if let Some(undefined) = [a, b].into_iter().find(|operand| operand.is_undefined()) {
        return Err(errors::undefined_value(undefined));
    }
    let time = Value::downcast_object_ref::<DateTime>;
    let delta = |value: &Value| value.downcast_object_ref::<TimeDelta>().copied();
    match (time(a), delta(a), time(b), delta(b)) {
        (Some(time), _, _, Some(delta)) => time.shifted(delta.times(sign)?).map(Value::from_object),
        (_, Some(delta), Some(time), _) if sign > 0 => time.shifted(delta).map(Value::from_object),
        (Some(later), _, Some(earlier), _) if sign < 0 => {
            Ok(Value::from_object(later.since(earlier)))
        }
        (_, Some(first), _, Some(second)) => {
            first.plus(second.times(sign)?).map(Value::from_object)
        }
        (Some(_), ..) | (_, _, _, Some(_)) => {
            Err(invalid("date arithmetic takes a date and a timedelta; for ds, use macros.ds_add"))
        }
        _ => built_in(usize::from(sign < 0), a, b),
    }
}

fn built_in(operation: usize, a: &Value, b: &Value) -> Result<Value, Error> {
    let result = BUILT_IN[operation].eval(context!(a => a.clone(), b => b.clone()));
    // The error is raised again, so that it gets the template's line and not the helper's.
    result.map_err(|error| Error::new(error.kind(), error.detail().unwrap_or_default().to_owned()))
}

/// Turns `a - b` into `__sub(a , b)`, and likewise for the other two.
pub fn rewrite(environment: &Environment, source: &str) -> Result<String, Error> {
    let template = environment.template_from_str(source)?;
    let compiled = machinery::get_compiled_template(&template);
    let mut edits = Vec::new();
    for instructions in compiled.blocks.values().chain([&compiled.instructions]) {
        for (index, instruction) in (0..).map_while(|index| Some((index, instructions.get(index)?)))
        {
            let call = match instruction {
                Instruction::Add => " __add(",
                Instruction::Sub => " __sub(",
                Instruction::Rem => " __mod(",
                _ => continue,
            };
            let Some(span) = instructions.get_span(index) else { continue };
            let (start, end) = (span.start_offset as usize, span.end_offset as usize);
            let is_remainder = matches!(instruction, Instruction::Rem);
            if let Some(offset) = last_operator(environment, &source[start..end], is_remainder) {
                // Of calls that open at one place, the one that closes last comes first.
                let outer_first = usize::MAX - end;
                edits.extend([(start, outer_first, call), (start + offset, 1, ","), (end, 0, ")")]);
            }
        }
    }
    edits.sort_unstable();
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (offset, _, insertion) in edits {
        rewritten.extend([&source[copied..offset], insertion]);
        copied = offset + usize::from(insertion == ",");
    }
    Ok(rewritten + &source[copied..])
}

/// These operators bind to the left, so an operation's own is its last one outside brackets.
fn last_operator(environment: &Environment, expression: &str, is_remainder: bool) -> Option<usize> {
    let (mut depth, mut after_operand, mut found) = (0, false, None);
    for token in machinery::tokenize(expression, true, environment.syntax().clone()) {
        let (token, span) = token.ok()?;
        let is_wanted = match token {
            Token::Plus | Token::Minus => !is_remainder,
            Token::Mod => is_remainder,
            _ => false,
        };
        if is_wanted && depth == 0 && after_operand {
            found = Some(span.start_offset as usize);
        }
        let closes = matches!(token, Token::ParenClose | Token::BracketClose | Token::BraceClose);
        let opens = matches!(token, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen);
        depth += i32::from(opens) - i32::from(closes);
        after_operand = closes
            || matches!(token, Token::Ident(_) | Token::Str(_) | Token::String(_))
            || matches!(token, Token::Int(_) | Token::Int128(_) | Token::Float(_));
    }
    found
}
