/* A page of Azure's retail prices. */
#include "azure/price_page.h"
#include "fuzz/fuzz.h"

static void expect_price(Money price)
{
    g_assert_true(price >= 0 || price == MONEY_UNKNOWN);
}

bool fuzz_price_list(Input input)
{
    Offers offers = NO_OFFERS;
    g_autofree char *link = NULL;
    bool accepted = price_page_read(input.text, "USD", INT64_C(1774699200000), &offers, &link);

    expect_price(offers.regular.price);
    expect_price(offers.spot.price);
    g_assert_true(accepted || (offers.regular.price == MONEY_UNKNOWN && !link));
    return accepted;
}
