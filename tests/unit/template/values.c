/* What follows a key: items, references, expressions; and parameters. */
#include <string.h>

#include "common/text.h"
#include "support/fixture.h"

static const char PARAMETERS[] = "[parameters All]\n"
                                 "[[parameter Cores]]\nDefaultValue = 100\n"
                                 "[[parameter Yes]]\nDefaultValue = True\n"
                                 "[[parameter No]]\ndefaultvalue = FALSE\n"
                                 "[[parameter Name]]\nDefaultValue = \"Lab One\"\n"
                                 "[[parameter Name_2]]\nDefaultValue = ${strcat(Name, 2)}\n"
                                 "[[parameter Unset]]\nDefaultValue = =undefined\n"
                                 "[[parameter Valueless]]\nLabel = it's \"not ${read\n"
                                 "[[parameter Sizes]]\nDefaultValue = a, b\n"
                                 "[[parameter Secret]]\nParameterType = Password\n"
                                 "DefaultValue = hunter2\n"
                                 "[[parameter Table]]\n[[[record DefaultValue]]]\n"
                                 "Basic Linux = 4\nb = $Cores\n"
                                 "[[parameter Rows]]\n[[[list DefaultValue]]]\nN = 1\n"
                                 "[[[list DefaultValue]]]\nN = 2\n";

static Template *read_with(const char *right, const char *given)
{
    g_autofree char *text =
        g_strdup_printf("[cluster Demo]\n[[node n]]\nX %s\n%s", right, PARAMETERS);

    return fixture_read(text, given);
}

typedef struct {
    const char *right, *wanted;
} Case;

static void check(const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autoptr(Template) template = read_with(cases[i].right, NULL);
        g_autofree char *shown = fixture_show(fixture_node(template, "n"), "x");

        if (!text_equal(shown, cases[i].wanted)) {
            g_printerr("X %s is %s, not %s\n", cases[i].right, shown, cases[i].wanted);
            g_test_fail();
        }
    }
}

static void test_items(void)
{
    static const Case CASES[] = {
        {"= foo bar ", "\"foo bar\""},
        {"=", "\"\""},
        {"= # nothing", "\"\""},
        {"= -1", "-1"},
        {"= 22.05", "22.05"},
        {"= 22.10", "\"22.10\""},
        {"= 007", "\"007\""},
        {"= 25.11.5", "\"25.11.5\""},
        {"= 99999999999999999999", "\"99999999999999999999\""},
        {"= tRUE", "true"},
        {"= \"true\"", "\"true\""},
        {"= undefined", "undefined"},
        {"= a, 2 ,\"c, d\", 'e'  # four", "[\"a\",2,\"c, d\",\"e\"]"},
        {"= a,", "[\"a\"]"},
        {"= it's # a comment", "\"it's\""},
        {"= page#part", "\"page#part\""},
        {"= \"a # b\"# c", "\"a # b\""},
        {"= \"say \\\"hi\\\"\"", "\"say \\\"hi\\\"\""},
        {"= '''one # line'''  # comment", "\"one # line\""},
        {"= \"\"\"a\n  [b]\n\nc = \"d\"\"\"\"", "\"a\\n  [b]\\n\\nc = \\\"d\\\"\""},
    };

    check(CASES, G_N_ELEMENTS(CASES));
}

static void test_references(void)
{
    static const Case CASES[] = {
        {"= $cores", "100"},
        {"= ${Yes}  # kept as it is", "true"},
        {"= $Sizes", "[\"a\",\"b\"]"},
        {"= $Name_2", "\"Lab One2\""},
        {"= ${Name}_2", "\"Lab One_2\""},
        {"= $Cores/$Yes", "\"100/true\""},
        {"= $ClusterName, ${Cores / 8}", "[\"Demo\",12]"},
        {"= ${strcat(\"a, \", \"} #\")}", "\"a, } #\""},
        {"= $Valueless", "undefined"},
        {"= $NoSuch", "undefined"},
        {"= /x/$Unset", "undefined"},
        {"= costs $ 5", "\"costs $ 5\""},
        {"= \"$Cores in $HOME, ${toLower(Name)}\"", "\"100 in $HOME, lab one\""},
        {"= '''$Cores $CORES ${HOME:-x} $(id) ${a[0]}'''",
         "\"100 $CORES ${HOME:-x} $(id) ${a[0]}\""},
        {"= $Rows", "[{\"N\":1},{\"N\":2}]"},
    };

    check(CASES, G_N_ELEMENTS(CASES));
}

static void test_operators(void)
{
    static const Case CASES[] = {
        {":= 1 + 2 * 3 - -4", "11"},
        {":= (1 + 2) * 3 % 5", "4"},
        {":= 10 - 3 - 2", "5"},
        {"= =7 / 2", "3"},
        {":= 7 / 2.0", "3.5"},
        {":= Yes + Yes", "2"},
        {":= 1 / 0", "problem"},
        {":= Name * 2", "problem"},
        {":= 999999999999 * 999999999999", "problem"},
        {":= $Cores >= 100 && Cores < 101 && !(Cores > 100) && Cores <= 100", "true"},
        {":= Name == \"LAB ONE\"", "true"},
        {":= Name != \"LAB ONE\"", "false"},
        {":= Name is \"LAB ONE\"", "false"},
        {":= Name === \"Lab One\"", "true"},
        {":= No == false", "true"},
        {":= \"B\" in Sizes && !(3 in {1, 2})", "true"},
        {":= Yes || No && No", "true"},
        {":= No ? 1 : Yes ? 2 : 3 # nested", "2"},
        {":= {1, {}, [a = 1; \"b c\" = Cores]}", "[1,[],{\"a\":1,\"b c\":100}]"},
        {":= Table[\"basic linux\"] + Table.B + Rows[1].N", "106"},
        {":= Table[\"other\"]", "undefined"},
        {":= Sizes[2]", "undefined"},
        {":= Cores.x", "problem"},
        {":= `10m`", "\"10m\""},
    };

    check(CASES, G_N_ELEMENTS(CASES));
}

static void test_undefined(void)
{
    static const Case CASES[] = {
        {":= UNDEFINED", "undefined"},
        {":= Unset + 1", "undefined"},
        {":= Unset == \"a\"", "undefined"},
        {":= Unset != \"a\"", "undefined"},
        {":= Unset > 0", "undefined"},
        {":= !Unset", "undefined"},
        {":= Unset isnt true", "true"},
        {":= Unset is undefined", "true"},
        {":= Unset =!= undefined", "false"},
        {":= Unset !== 1", "true"},
        {":= Unset || Yes", "true"},
        {":= Unset || No", "undefined"},
        {":= Unset && No", "false"},
        {":= Unset && Yes", "undefined"},
        {":= Unset ? 1 : 2", "undefined"},
        {":= ifThenElse(Unset > 0, 1, 2)", "undefined"},
        {":= strcat(\"a\", Unset)", "undefined"},
        {":= Unset.a[1]", "undefined"},
        {":= ifUndefined(Unset, 5) + ifUndefined(Cores, 5)", "105"},
        {":= isUndefined(NoSuch)", "true"},
        /* What is not needed is not worked out. */
        {":= No && 1 / 0", "false"},
        {":= ifThenElse(Yes, 1, noSuchFunction())", "1"},
    };

    check(CASES, G_N_ELEMENTS(CASES));
}

static void test_functions(void)
{
    static const Case CASES[] = {
        {":= StrJoin(\"-\", ClusterName, \"\")", "\"Demo-\""},
        {":= strjoin(\"+\", Sizes)", "\"a+b\""},
        {":= Size(Trim(\"  né \")) + size(Sizes)", "4"},
        {":= toUpper(substr(Name, 4))", "\"ONE\""},
        {":= substr(Name, 1, 3)", "\"ab\""},
        {":= substr(Name, 50, 2)", "\"\""},
        {":= int(7 / 2.0)", "3"},
        {":= regexp(\"^lab\", Name)", "false"},
        {":= regexp(\"^lab\", Name, \"i\")", "true"},
        {":= regexps(\"([^a-z0-9-])\", \"a_b.c\", \"-\")", "\"a-b-c\""},
        {":= regexps(\"(\\w+) (\\\\w+)\", Name, \"$2 $1\")", "\"One Lab\""},
        {":= regexp(\"(\", Name)", "problem"},
        {":= regexp(\"(a+)+$\", \"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab\")", "problem"},
        {":= noSuchFunction(1)", "problem"},
        {":= size()", "problem"},
    };

    check(CASES, G_N_ELEMENTS(CASES));
}

static void test_sources(void)
{
    g_autoptr(Template) sole = read_with("= ${name_2} # all of it", NULL);
    g_autoptr(Template) mixed = read_with("= $Cores:$Secret", NULL);
    const Attribute *first = block_attribute(fixture_node(sole, "n"), "X");
    const Attribute *second = block_attribute(fixture_node(mixed, "n"), "X");

    g_assert_cmpstr(first->parameter, ==, "Name_2");
    g_assert_true(text_listed(first->parameters, "Name") && !first->secret);
    g_assert_cmpint(first->line, ==, 3);
    g_assert_null(second->parameter);
    g_assert_true(text_listed(second->parameters, "Cores") && second->secret);
}

static void test_given(void)
{
    static const char *const FILES[] = {
        "{\"cores\": \"8\", \"Yes\": \"false\", \"Name\": null, \"Extra\": \"a=b\\nc\", \"Odd "
        "one\": 1}",
        "# a comment\n! another\n\ncores = 8\nYes:\"false\"\nExtra=a=b\\n\\\n   \\u0063\nOdd one=1",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autoptr(Template) template = read_with(":= {Cores, Yes is false, Name, Extra}", FILES[i]);

        fixture_assert(fixture_node(template, "n"), "X", "[8,true,\"Lab One\",\"a=b\\nc\"]");
        g_assert_cmpstr(template->strangers[0], ==, "Odd one");
        g_assert_null(template->strangers[1]);
        g_assert_cmpstr(template->defaulted[0], ==, i == 0 ? "Name" : NULL);
    }
}

static void test_bad_parameter_files(void)
{
    static const Case CASES[] = {
        {"{\n\"a\": 1,\n\"Password\": hunter2}", "p:3: "},
        {"{\"a\": 1,\n\"a\": 2}", "p:2: duplicate"},
        {"{\"a\": 1, \"A\": 2}", "p gives A two values"},
        {"a=1\nhunter2\n", "p:2: the line sets no parameter"},
        {"a=1\\\n2\na=3\n", "p:3: a name is given twice"},
        {"[cluster a]\nb=1\n", "p:1: "},
        {" \n", "p is empty"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Error) err = NULL;

        g_assert_null(template_read_parameters(CASES[i].right, "p", &err));
        g_assert_true(g_str_has_prefix(err->cause, CASES[i].wanted));
        g_assert_null(strstr(err->cause, "hunter"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/template/values/items", test_items);
    g_test_add_func("/template/values/references", test_references);
    g_test_add_func("/template/values/operators", test_operators);
    g_test_add_func("/template/values/undefined", test_undefined);
    g_test_add_func("/template/values/functions", test_functions);
    g_test_add_func("/template/values/sources", test_sources);
    g_test_add_func("/template/values/given", test_given);
    g_test_add_func("/template/values/bad-parameter-files", test_bad_parameter_files);
    return g_test_run();
}
