use super::super::{plan_arguments, user_argument};

#[test]
fn an_argument_that_would_blind_the_check_or_leave_a_file_is_refused() {
    for refused in ["-refresh=false", "--refresh=0", "-refresh-only", "-destroy=true", "-out", "-generate-config-out=a"]
    {
        assert!(user_argument(refused).is_err(), "{refused}");
    }
    for allowed in ["-refresh=true", "-destroy=false", "-target=module.a", "-var", "out=1", "-var=refresh=false"] {
        assert_eq!(user_argument(allowed).as_deref(), Ok(allowed));
    }
}

#[test]
fn the_users_arguments_cannot_take_the_lock() {
    let arguments = plan_arguments(&["-lock=true".into()], "plan".as_ref());
    let last = arguments.iter().rfind(|it| it.to_string_lossy().starts_with("-lock="));
    assert_eq!(last.unwrap(), "-lock=false");
}
