/* form_parts.h - what forms are made of */
#pragma once

#include "spec/forms.h"

#define WORD "A-Za-z0-9_"
#define GUID "[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
#define USER "[" WORD "][" WORD ".@-]{0,127}"
#define DNS_NAME "[" WORD "][" WORD "-]{0,62}(\\.[" WORD "][" WORD "-]{0,62}){0,15}\\.?"
#define IPV6 "[0-9A-Fa-f]{0,4}:[0-9A-Fa-f:.]{2,44}"
#define HOST_AND_PORT "(?:(?<host>" DNS_NAME ")|\\[(?<ipv6>" IPV6 ")\\])(:(?<port>[0-9]{1,5}))?"
#define GROUP "[" WORD "(][" WORD ".()-]{0,89}(?<!\\.)"
#define SET "[A-Za-z0-9][" WORD ".-]{0,63}(?<!\\.)"
#define VERSION "[0-9]{1,18}(\\.[0-9]{1,18}){0,3}|(?i:latest)"
#define ONE_LINE "[^\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]+"

typedef struct {
    const Form *form;
    const Value *value;
    const char *key;
    char *text; /* the result so far */
} Reading;

typedef bool StepFn(Reading *reading, Error **err);

struct Form {
    const char *what, *advice;
    /* Matches the whole text. Groups named host, ipv6 and port are checked further. */
    const char *pattern;
    StepFn *before; /* refuses known mistakes in better words than a mismatch would */
    StepFn *after;  /* checks what a pattern cannot, and settles the spelling */
    bool private;   /* a secret is often pasted here, so the text is never shown */
    bool verbatim;  /* a script: long, and not trimmed */
    int longest;    /* in bytes, if not the usual */
};

/* Both refuse: as not being of the form, and as "KEY problem". */
bool reading_mismatch(const Reading *reading, Error **err);
bool reading_object(const Reading *reading, const char *problem, const char *remedy, Error **err);

StepFn reading_lower_case, reading_drop_slashes;

bool form_matches(const char *pattern, const char *text);
