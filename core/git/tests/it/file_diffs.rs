use cohort_git::FileDiff;

use crate::project::Project;

/// The diff of the last commit that `script` makes. Files named `heavy*` weigh three times as much.
async fn diffs(script: &str, max_bytes: usize) -> Vec<FileDiff> {
    let project = Project::new(script);
    let (from, to) = (project.at("@~").await.tree, project.at("@").await.tree);
    let weight = |path: &str| if path.starts_with("heavy") { 3 } else { 1 };
    let repo = project.repo().await;
    repo.file_diffs(&from, &to, max_bytes, weight)
        .await
        .unwrap()
}

#[tokio::test]
async fn each_kind_of_change_gets_its_own_text() {
    let files = diffs(
        r#"seq 50 >old; echo x >link; git config diff.noprefix true; save
           git mv old new; echo 51 >>new; rm link; ln -s a link; chmod +x a; rm b; : >empty
           printf 'diff --git a/x b/x\n++ y' >"$(printf 'odd\n"name')"; save"#,
        usize::MAX,
    )
    .await;
    let rows = files.iter().map(|it| (&*it.path, it.added, it.removed));
    let expected = [
        ("a", 0, 0),
        ("b", 0, 1),
        ("empty", 0, 0),
        ("link", 1, 1),
        ("new", 1, 0),
        ("odd\n\"name", 2, 0),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    assert_eq!(files[0].new_mode.as_deref(), Some("100755"));
    assert_eq!((&files[1].new_mode, &files[2].old_mode), (&None, &None));
    assert_eq!(files[4].old_path.as_deref(), Some("old"));
    assert_eq!(files[4].text, "@@ -48,3 +48,4 @@\n 48\n 49\n 50\n+51\n");
    assert!(files.iter().all(|it| it.cut_at.is_none()));
}

#[tokio::test]
async fn only_content_makes_a_file_binary() {
    let files = diffs(
        r"printf 'a -diff\nb binary\n' >.gitattributes; save
          echo seen >a; echo seen >b; printf 'seen\0\n' >stray; printf 's\0e\0e\0n\0\n\0' >utf16
          { printf 'seen //'; head -c 900 /dev/zero; } >padded.js
          head -c 300000 /dev/zero >zeros; seq 90000 | gzip >x.gz; save",
        10_000,
    )
    .await;
    assert_eq!(files.len(), 7);
    for file in files {
        let is_binary = ["zeros", "x.gz"].contains(&&*file.path);
        assert_eq!((file.binary, file.cut_at), (is_binary, None), "{file:?}");
        assert_eq!(file.text.replace('␀', "").contains("+seen"), !is_binary);
        assert_eq!(file.text.is_empty(), is_binary);
    }
}

#[tokio::test]
async fn large_files_share_what_the_small_ones_leave() {
    let script = r"for n in 1 2 3 4 5 heavy; do seq 20000 >$n; done; echo small >z
        head -c 300000 /dev/zero | tr '\0' x >y; save";
    let files = diffs(script, 9_000).await;
    let [light, .., heavy, one_line, small] = &files[..] else {
        panic!("{files:?}");
    };
    assert!(files.iter().map(|it| it.text.len()).sum::<usize>() <= 9_000);
    assert!((950..1000).contains(&light.text.len()), "{light:?}");
    assert!((2950..3000).contains(&heavy.text.len()), "{heavy:?}");
    assert!(
        light
            .text
            .ends_with(&format!("\n+{}\n", light.cut_at.unwrap() - 1))
    );
    assert_eq!((light.added, one_line.cut_at), (20_000, Some(1)));
    assert_eq!(
        (&*small.text, small.cut_at),
        ("@@ -0,0 +1 @@\n+small\n", None)
    );

    let counts = diffs(script, 0).await;
    assert!(counts.iter().all(|it| it.text.is_empty() && it.added > 0));
}

#[tokio::test]
async fn python_bytecode_is_left_out_unless_forced() {
    let project = Project::new("");
    let script = "mkdir d/__pycache__; cd d/__pycache__; touch x.pyc y.pyc ../z; git add -A; git add -f y.pyc";
    let workspace = project.after(script).await;
    let tree = workspace.snapshot(&[], "kept").await.unwrap();
    assert_eq!(project.changed(&tree), "A d/__pycache__/y.pyc A d/z");
}
