package lxd

import (
	"context"
	"regexp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var bucketKind = objectKind{
	class:       project.Buckets,
	info:        modules.Info{Prune: modules.PruneNames},
	check:       checkBucket,
	find:        findPart,
	planCreate:  planBucketCreate,
	objectHooks: objectHooks{planMore: planBucketOutputs, describe: describeBucket},
}

var bucketKeyKind = objectKind{
	class:       project.BucketKeys,
	info:        modules.Info{Prune: modules.PruneDeletes},
	find:        findBucketKey,
	planCreate:  planBucketKeyCreate,
	objectHooks: objectHooks{planMore: planBucketKeyOutputs, describe: describeBucketKey},
}

func checkBucket(_ project.Client, spec *objectSpec, checked *modules.Checked) {
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{2,62}$`).MatchString(spec.Name) {
		checked.Refuse("name", "%q cannot name a storage bucket, which takes 3 to 63 lower-case letters, digits, dots and hyphens", spec.Name)
	}
}

func planBucketCreate(ctx context.Context, d *objectDraft) error {
	pool, err := d.requireParent(ctx, "pool")
	if err != nil || pool.Driver == "cephobject" {
		return err
	}
	hasLocal, err := d.client.HasExtension(ctx, "storage_buckets_local")
	if err != nil {
		return err
	}
	if !hasLocal || project.HasPrefix(pool.Driver, "ceph") {
		return modules.Fail("pool", "this %s keeps no buckets in a %s pool; use a cephobject pool", d.client.Product(ctx).Name, pool.Driver)
	}
	return nil
}

func planBucketOutputs(_ context.Context, d *objectDraft) error {
	if d.live != nil {
		d.plan.Outputs = modules.Outputs{"s3_url": modules.JSON(d.live.S3URL)}
	}
	return nil
}

func describeBucket(_ context.Context, listed project.Listed, spec *objectSpec, _ *modules.Exported) error {
	spec.Pool, _ = project.SplitPart(listed.Name)
	return nil
}

// findBucketKey gives a key the member of its bucket. In a bucket that is still to be made it finds the key that the
// server adds by itself.
func findBucketKey(ctx context.Context, d *objectDraft) (*project.Object, error) {
	bucketName, _ := project.SplitPart(d.spec.fullName())
	bucket, err := d.client.FindOnMember(ctx, project.Buckets, bucketName, d.spec.Target)
	if bucket == nil {
		return nil, err
	}
	if bucket.ToBeCreated && d.spec.Name == "admin" {
		admin := &project.Object{Name: "admin", Description: "Admin user", ToBeCreated: true}
		admin.Role = "admin"
		return admin, nil
	}
	listed, err := findPart(ctx, d)
	if listed == nil {
		return nil, err
	}
	live := *listed
	live.Location = bucket.Location
	return &live, nil
}

func planBucketKeyCreate(ctx context.Context, d *objectDraft) error {
	bucket, err := d.requireParent(ctx, "bucket")
	if err != nil {
		return err
	}
	d.step.Member = bucket.Member()
	if d.want.Role == "" {
		d.want.Role = "read-only"
		d.show(modules.Added("role", d.want.Role))
	}
	return nil
}

func planBucketKeyOutputs(_ context.Context, d *objectDraft) error {
	d.plan.SecretOutputs = []string{"secret_key"}
	if d.want.AccessKey != "" && d.want.SecretKey != "" { // else the server has yet to choose them
		d.plan.Outputs = modules.Outputs{"access_key": modules.JSON(d.want.AccessKey), "secret_key": modules.JSON(d.want.SecretKey)}
	}
	return nil
}

func describeBucketKey(_ context.Context, listed project.Listed, spec *objectSpec, exported *modules.Exported) error {
	bucketName, _ := project.SplitPart(listed.Name)
	spec.Pool, spec.Bucket = project.SplitPart(bucketName)
	spec.Target = listed.Parent.Member()
	exported.Private = append(exported.Private, "access-key", "secret-key")
	return nil
}
